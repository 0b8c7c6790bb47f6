"""Contrastive divergence against the oracle, and stacks of RBMs."""

import random

from e2e.formats import read_tensors
from layouts.harness import TWO_PROCESSES, workspace

from models.draws import Key
from models.harness import (
    SEED,
    ModelTest,
    contrastive,
    csv_input,
    dense,
    layer,
    rbm,
    records,
)
from models.oracle import Weights, add, constants, dot, sigmoid, values_of, zeros

BATCH, VISIBLE, HIDDEN = 4, 6, 5


class Machine:
    def __init__(self, weights, gaussian, bias):
        self.weights, self.gaussian = weights, gaussian
        self.w = weights.matrix("w", HIDDEN, VISIBLE)
        self.b = weights.array("b", VISIBLE) if bias else zeros(VISIBLE)
        self.c = weights.array("c", HIDDEN) if bias else zeros(HIDDEN)
        self.trained = "wbc" if bias else "w"

    def hidden(self, visible):
        sums = add([dot(row, constants(visible)) for row in self.w], self.c)
        return values_of(sums if self.gaussian else map(sigmoid, sums))

    def reconstruct(self, hidden, key):
        drawn = constants(
            h + key.normal(j) if self.gaussian else key.uniform(j) < h
            for j, h in enumerate(hidden)
        )
        sums = [dot(column, drawn) for column in zip(*self.w, strict=True)]
        return values_of(map(sigmoid, add(sums, self.b)))

    def add_statistics(self, visible, share):
        for row, bias, h in zip(self.w, self.c, self.hidden(visible), strict=True):
            bias.gradient += share * h
            for weight, v in zip(row, visible, strict=True):
                weight.gradient += share * h * v
        for bias, v in zip(self.b, visible, strict=True):
            bias.gradient += share * v

    def train(self, batch, step, rounds):
        """Returns the squared error of the first reconstruction."""
        error = 0
        for sample, data in enumerate(batch):
            chain = [data]
            for turn in range(rounds):
                key = Key(SEED).derive("layer", "hidden", step, sample, turn)
                chain.append(self.reconstruct(self.hidden(chain[-1]), key))
            error += sum((a - b) ** 2 for a, b in zip(data, chain[1], strict=True))
            self.add_statistics(chain[-1], 1 / len(batch))
            self.add_statistics(data, -1 / len(batch))
        self.weights.update(self.trained)
        return error / len(batch)


class ContrastiveDivergenceTest(ModelTest):
    def check(self, rounds=1, gaussian=False, bias=True, frozen=False):
        draws = random.Random(1)
        rows = [[draws.randint(0, 8) / 8 for _ in range(VISIBLE)] for _ in range(20)]
        self.write_csv("data", rows)
        net = csv_input("data", BATCH, VISIBLE, labels=False)
        weights = Weights()
        if frozen:
            net += dense("below", "data", VISIBLE)
            net += layer("squash", "kSigmoid", "below")
            net += layer("drop", "kDropout", "squash")
            sums = [weights.dense("below", constants(row), VISIBLE) for row in rows]
            rows = [values_of(map(sigmoid, row)) for row in sums]
        options = f"gaussian: {gaussian} bias_term: {bias}"
        net += rbm("drop" if frozen else "data", HIDDEN, options)
        self.write_net(net, contrastive(rounds))

        machine = Machine(weights, gaussian, bias)
        losses = [
            machine.train(rows[step * BATCH :][:BATCH], step, rounds)
            for step in range(5)
        ]
        self.assert_as_oracle(weights, losses)
        return weights, losses

    def test_one_round(self):
        self.check()

    def test_three_rounds(self):
        self.check(rounds=3)

    def test_gaussian_hidden_units(self):
        self.check(rounds=2, gaussian=True)

    def test_without_biases(self):
        self.check(bias=False)

    def test_layers_below_neither_learn_nor_decay_nor_drop(self):
        weights, losses = self.check(frozen=True)
        self.assert_as_oracle(weights, losses, TWO_PROCESSES)


def encoder(number, source, units):
    params = f'param {{ name: "w{number}" }} param {{ name: "c{number}" }}'
    return dense(f"up{number}", source, units, params) + layer(
        f"code{number}", "kSigmoid", f"up{number}"
    )


def decoder(number, source, units):
    options = f"""innerproduct_conf {{ num_output: {units} transpose: true }}
        param {{ share_from: "w{number}" }} param {{ name: "b{number}" }}"""
    return layer(f"down{number}", "kInnerProduct", source, options) + layer(
        f"copy{number}", "kSigmoid", f"down{number}"
    )


class StackTest(ModelTest):
    def test_two_machines_become_a_tied_autoencoder(self):
        data = records("train.bin", 8)
        # As SINGA 0.3's jobs name them, with the newest first.
        first = 'checkpoint_path: "first/checkpoint/step150-worker0" '
        second = 'checkpoint_path: "second/checkpoint/step150-worker0" '
        self.write_net(data + rbm("data", 12, number=1), contrastive())
        self.run_job("train_steps: 150" + workspace("first"))
        self.write_net(
            data + encoder(1, "data", 12) + rbm("code1", 4, number=2),
            contrastive() + first,
        )
        log = self.run_job("train_steps: 150" + workspace("second"))
        self.assertIn("Train @ step 149  Squared Error = ", log)
        lower = read_tensors(self.checkpoint(150, "first"))
        upper = read_tensors(self.checkpoint(150, "second"))
        self.assertEqual((upper["w1"], upper["c1"]), (lower["w1"], lower["c1"]))

        self.write_net(
            data
            + encoder(1, "data", 12)
            + encoder(2, "code1", 4)
            + decoder(2, "code2", 12)
            + decoder(1, "copy2", 64)
            + layer("loss", "kEuclideanLoss", "copy1 data"),
            "test_freq: 10 test_steps: -1",
        )
        self.run_job(second + first + "train_steps: 10 checkpoint_freq: 10")
        self.run_job("train_steps: 10" + workspace("random"))
        start = read_tensors(self.checkpoint(0))
        for name in ("w1", "b1", "c1", "w2", "b2", "c2"):
            self.assertEqual(start[name], (lower | upper)[name], name)
        pretrained, untrained = self.losses("test"), self.losses("test", "random")
        self.assertLess(pretrained[1], pretrained[0])
        self.assertLess(pretrained[1], untrained[1])
