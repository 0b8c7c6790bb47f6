"""Recurrent layers and every wiring over time, against the oracle."""

import itertools
import random

from models.harness import (
    VOCABULARY,
    ModelTest,
    csv_input,
    dense,
    embedding,
    gru,
    layer,
    lstm,
    random_text,
    text_input,
    text_loss,
    threads,
)
from models.oracle import (
    Weights,
    add,
    constants,
    cross_entropy,
    one_hot,
    text_batches,
    values_of,
    zeros,
)

STREAMS, STEPS, UNITS = 3, 4, 3
CLASSES = len(VOCABULARY)
TEXT = f"unroll_len: {STEPS} " + text_input(STREAMS, STEPS)
ONCE = "unroll_len: 1"
ALL = "unroll_conn_type: kUnrollOneToAll"
LAST = "unroll_conn_type: kUnrollFirstToLast"


def byte_losses(weights, outputs, window):
    """It may have fewer outputs than the window has steps."""
    return [
        cross_entropy(weights.dense("scores", x, CLASSES), window[step + 1])
        for step, x in enumerate(outputs)
    ]


class StackedLstm:
    def __init__(self, weights, bias, carries):
        self.weights, self.bias, self.carries = weights, bias, carries
        self.states = {}  # (output, memory) by (layer, stream).

    def losses(self, batch):
        return [self._stream(stream, window) for stream, window in enumerate(batch)]

    def _stream(self, stream, window):
        values = [one_hot(index, CLASSES) for index in window[:-1]]
        for name, units in (("lower", 4), ("upper", UNITS)):
            first = self.states.get((name, stream), ([0] * units, [0] * units))
            values, memory = self.weights.lstm(
                name, values, *map(constants, first), self.bias
            )
            if self.carries:
                self.states[name, stream] = values_of(values[-1]), values_of(memory)
        return byte_losses(self.weights, values, window)


class LstmTest(ModelTest):
    def check(self, bias=True, carries=False):
        self.write_text(random_text(38))
        batches = text_batches(self.text, STREAMS, STEPS)
        self.assertEqual(len(batches), 3)
        self.write_net(
            f"carry_state: {carries} {TEXT}"
            + layer("hot", "kOneHot", "data")
            + lstm("lower", "hot", 4, bias=bias)
            + lstm("upper", "lower", UNITS, bias=bias)
            + text_loss("upper"),
            "train_one_batch { alg: kBPTT } test_freq: 2 test_steps: -1",
        )
        weights = Weights()
        net = StackedLstm(weights, bias, carries)
        losses, test_losses = [], []
        for step in range(5):
            if step % 2 == 0:
                test_losses.append(self.evaluate(weights, bias, carries, batches))
            if step % len(batches) == 0:
                net.states.clear()
            losses.append(weights.descend(net.losses(batches[step % len(batches)])))
        test_losses.append(self.evaluate(weights, bias, carries, batches))

        saved = self.assert_as_oracle(weights, losses)
        self.assert_all_close(self.losses("test"), test_losses, "the test losses")
        return net.states, saved

    def evaluate(self, weights, bias, carries, batches):
        net = StackedLstm(weights, bias, carries)
        terms = [t for batch in batches for row in net.losses(batch) for t in row]
        return sum(values_of(terms)) / len(terms)

    def test_stacked(self):
        _, saved = self.check()
        self.assertNotIn("upper:state", saved)

    def test_without_biases(self):
        self.check(bias=False)

    def test_carried_state_starts_afresh_with_each_pass_and_is_saved(self):
        states, saved = self.check(carries=True)
        for place, name in enumerate(("upper:state", "upper:memory")):
            wanted = [x for i in range(STREAMS) for x in states["upper", i][place]]
            self.assertEqual(saved[name][0], [STREAMS, UNITS])
            self.assert_all_close(saved[name][1], wanted, name)


class WiringTest(ModelTest):
    """Each net goes on from "rnn", a GRU over the embedded text."""

    def check(self, net, rest):
        """`rest` turns the outputs of "rnn" into the inputs of "scores"."""
        self.write_net(
            TEXT + embedding("table", "data", 2) + gru("rnn", "table", UNITS) + net
        )
        weights = Weights()

        def losses_of(window):
            table = weights.matrix("table_weight", CLASSES, 2)
            outputs = weights.gru("rnn", [table[i] for i in window[:-1]], zeros(UNITS))
            return byte_losses(weights, rest(weights, outputs), window)

        batches = text_batches(self.text, STREAMS, STEPS)[:3]
        losses = [weights.descend(list(map(losses_of, batch))) for batch in batches]
        self.assert_as_oracle(weights, losses)
        self.assert_as_oracle(
            weights, losses, threads(2) + "neuralnet { partition_dim: 1 }"
        )

    def test_shifts_read_zeros_before_the_first_step(self):
        self.check(
            layer("sum", "kAdd", "rnn rnn rnn", "shift: [0, 1, 3]") + text_loss("sum"),
            lambda _, h: [
                add(*(h[t - shift] for shift in (0, 1, 3) if t >= shift))
                for t in range(STEPS)
            ],
        )

    def test_shorter_layers_take_the_first_steps(self):
        self.check(text_loss("rnn", "unroll_len: 2"), lambda _, h: h[:2])

    def test_a_layer_that_is_not_unrolled_is_repeated(self):
        def rest(weights, h):
            once = weights.dense("once", h[0], UNITS)
            return [h[0], *(add(x, once) for x in h[1:])]

        self.check(
            dense("once", "rnn", UNITS, f"{ONCE} unroll_conn_type: kUnrollOneToOne")
            + layer("sum", "kAdd", "rnn once", "shift: [0, 1]")
            + text_loss("sum"),
            rest,
        )

    def test_one_to_all_gives_a_sum_each_step(self):
        self.check(
            layer("sum", "kAdd", "rnn rnn", ALL) + text_loss("sum"),
            lambda _, h: [add(*h, x) for x in h],
        )

    def test_one_to_all_gives_a_concatenation_each_step(self):
        options = f"{ALL} {ONCE} concate_conf {{ concate_dim: 1 }}"
        self.check(
            layer("joined", "kConcate", "rnn", options) + text_loss("joined", ONCE),
            lambda _, h: [list(itertools.chain(*h))],
        )

    def test_one_to_all_gives_other_layers_the_steps_side_by_side(self):
        self.check(
            dense("wide", "rnn", 2, ALL) + text_loss("wide"),
            lambda w, h: [w.dense("wide", list(itertools.chain(*h)), 2)] * STEPS,
        )

    def test_first_to_last_gives_the_last_step_once(self):
        self.check(
            layer("sum", "kAdd", "rnn rnn", LAST) + text_loss("sum"),
            lambda _, h: [add(h[-1], h[0]), *h[1:]],
        )

    def test_a_customized_source_is_not_read(self):
        options = "unroll_conn_type: [kUnrollCustomized, kUnrollOneToOne]"
        self.check(
            layer("sum", "kAdd", "table rnn", options) + text_loss("sum"),
            lambda _, h: h,
        )

    def test_a_decoder_starts_from_the_last_state_of_an_encoder(self):
        options = "unroll_conn_type: [kUnrollOneToOne, kUnrollFirstToLast]"
        self.check(
            gru("decoder", "rnn rnn", UNITS, options) + text_loss("decoder"),
            lambda w, h: w.gru("decoder", h, h[-1]),
        )


class RecordsTest(ModelTest):
    def test_records_and_their_labels_are_repeated(self):
        draws = random.Random(1)
        rows = [[i % 3, draws.randint(-8, 8) / 8, i / 8] for i in range(8)]
        self.write_csv("data", rows)
        self.write_net(
            "unroll_len: 3"
            + csv_input("data", 4, 2)
            + gru("rnn", "data", UNITS)
            + dense("scores", "rnn", 3)
            + layer("loss", "kSoftmaxLoss", "scores data")
        )
        weights = Weights()

        def losses_of(row):
            outputs = weights.gru("rnn", [constants(row[1:])] * 3, zeros(UNITS))
            return [
                cross_entropy(weights.dense("scores", h, 3), row[0]) for h in outputs
            ]

        batches = [rows[:4], rows[4:], rows[:4]]
        losses = [weights.descend(list(map(losses_of, batch))) for batch in batches]
        self.assert_as_oracle(weights, losses)
        self.assert_as_oracle(weights, losses, threads(3))
