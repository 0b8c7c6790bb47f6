"""Sequences and RBMs give one answer on every layout, and resume."""

import math
import os
import random

from e2e.formats import read_tensors
from layouts.harness import (
    BY_FEATURE,
    DOWNPOUR,
    SEPARATE_SERVERS,
    TWO_PROCESSES,
    UNTRAINED_FIRST_TEST,
    cluster,
    layers,
    workspace,
)

from models.harness import ModelTest, csv_input, dense, embedding, layer, threads
from models.nets import MACHINE, SEQUENCE, STEPS
from models.random_sequences import RandomSequenceNet

NETS = int(os.environ.get("SINGA_RANDOM_NETS", "12"))
HOGWILD = cluster(nworker_groups=2, nworkers_per_procs=2)
LAYOUTS = [
    "threads: 3",
    "cpu_kernels: kReference",
    threads(2),
    threads(5),
    SEPARATE_SERVERS,
    threads(4) + BY_FEATURE,
    threads(2) + layers(more="partition_dim: -1"),
    TWO_PROCESSES + layers(more="auto_partition: true"),
]


class OneAnswerTest(ModelTest):
    def test_sequences(self):
        self.write_net(*SEQUENCE)
        hybrid = layers(
            'name: "table" partition_dim: 1',
            'name: "upper" partition_dim: -1',
            'name: "scores" partition_dim: 1',
        )
        self.assert_one_answer("", [*LAYOUTS, TWO_PROCESSES + hybrid], STEPS)

    def test_rbms(self):
        self.write_net(*MACHINE)
        hybrids = [
            threads(2) + layers(f'name: "{name}" partition_dim: -1')
            for name in ("visible", "hidden")
        ]
        self.assert_one_answer("", LAYOUTS + hybrids, STEPS)

    def test_random_sequence_nets(self):
        for seed in range(NETS):
            with self.subTest(seed=seed):
                net = RandomSequenceNet(seed)
                self.write_net(net.text(), "test_freq: 3 test_steps: 2")
                slow = "updater { learning_rate { base_lr: 0.01 } }"
                self.assert_one_answer(slow, [threads(2 + seed % 4)], steps=4)

    def test_a_narrow_wire_does_not_round_indices(self):
        draws = random.Random(1)
        odd = range(257, 300, 2)
        rows = [[draws.choice(odd), draws.choice(odd), 1] for _ in range(16)]
        self.write_csv("data", rows)
        middles = {
            "kLabel": "",
            "kSlice": "slice_conf { slice_dim: 1 num_slices: 2 }",
        }
        for kind, options in middles.items():
            with self.subTest(kind=kind):
                self.write_net(
                    "unroll_len: 2"
                    + csv_input("data", 4, 2)
                    + layer("index", kind, "data", options)
                    + layer("passed", "kBridgeSrc", "index", "partition_dim: -1")
                    + embedding("table", "passed", 4, 300, "partition_dim: 1")
                    + dense("scores", "table", 300)
                    + layer("loss", "kSoftmaxLoss", "scores data", "partition_dim: -1")
                )
                self.run_job(
                    "updater { weight_decay: 0 learning_rate { base_lr: 0.01 } }"
                    + "checkpoint_freq: 4"
                    + TWO_PROCESSES
                    + cluster(bfloat16_wire=True)
                )
                column = 0 if kind == "kLabel" else 1
                named = {row[column] for row in rows}
                self.assertEqual(self.rows_that_moved("table_weight", 4), named)
                _, bias = read_tensors(self.checkpoint(4))["scores_bias"]
                raised = {i for i, value in enumerate(bias) if value > 0}
                self.assertEqual(raised, {row[0] for row in rows})

    def rows_that_moved(self, name, steps):
        (_, width), before = read_tensors(self.checkpoint(0))[name]
        _, after = read_tensors(self.checkpoint(steps))[name]
        return {i // width for i, value in enumerate(after) if value != before[i]}


class GroupsTest(ModelTest):
    def check_learns(self, layout):
        job = layout + UNTRAINED_FIRST_TEST
        log = self.run_job(job + "train_steps: 40 test_freq: 40")
        self.assertEqual(self.reported_steps("train")[1], list(range(40)))
        losses = self.losses("test")
        self.assertLess(losses[-1], losses[0])
        return log

    def test_sequences_carry_no_state_in_training(self):
        self.write_net(*SEQUENCE)
        for layout in (DOWNPOUR, HOGWILD):
            slow = "updater { learning_rate { base_lr: 0.03 } }"
            self.assertIn(
                "carry_state counts only in", self.check_learns(layout + slow)
            )
            self.assertNotIn("lower:state", read_tensors(self.checkpoint(40)))

    def test_rbms(self):
        self.write_net(*MACHINE)
        for layout in (DOWNPOUR, HOGWILD):
            self.check_learns(layout)


class ResumeTest(ModelTest):
    def stop_and_resume(self, before="", after="", at=8):
        self.run_job(f"{before} train_steps: {at}")
        self.run_job(f"{after} train_steps: {STEPS}", "-resume")

    def test_bit_for_bit(self):
        for net in (SEQUENCE, MACHINE):
            self.write_net(*net)
            # The second pass over the text starts at step 12.
            for layout, at in (("", 8), ("", 12), (threads(2) + BY_FEATURE, 8)):
                with self.subTest(net=net[1], layout=layout, at=at):
                    self.stop_and_resume(layout, layout, at)
                    self.assert_as_unbroken(STEPS, layout)

    def test_carried_state_moves_to_another_layout(self):
        self.write_net(*SEQUENCE)
        self.run_job(f"train_steps: {STEPS}" + workspace("one"))
        for before, after in ((threads(2), ""), ("", SEPARATE_SERVERS)):
            self.stop_and_resume(before, after)
            self.assert_records_close(self.metrics(), self.metrics("one"))
            self.assert_checkpoints_close(
                self.checkpoint(STEPS), self.checkpoint(STEPS, "one")
            )

    def test_the_job_may_change_its_batch_or_stop_carrying(self):
        self.write_net(*SEQUENCE)
        smaller = layers('name: "data" include: kTrain char_rnn_conf { batchsize: 2 }')
        forgetful = layers(more="carry_state: false")
        for before, after, shape in (
            ("", smaller, [2, 5]),
            ("", forgetful, None),
            (forgetful, "", [3, 5]),
            ("", DOWNPOUR, None),
        ):
            self.stop_and_resume(before, after)
            saved = read_tensors(self.checkpoint(STEPS))
            self.assertEqual(saved.get("upper:memory", [None])[0], shape)
            self.assertTrue(all(map(math.isfinite, self.losses())))

    def test_the_test_flag_repeats_the_last_test(self):
        self.write_net(*SEQUENCE)
        self.run_job()
        log = self.run_job("", "-test")
        self.assertIn(f"Loss = {self.losses('test')[-1]:f}", log)
        self.assertNotIn("warning", log.lower())
