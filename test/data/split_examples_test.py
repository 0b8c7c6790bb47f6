"""The batch, hybrid and automatic jobs of each example are one net and one recipe."""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
SINGA = Path(os.environ["SINGA"]).resolve()
SCHEMES = ("batch", "hybrid", "auto")
SMALL_BATCH = 'layer { name: "data" store_conf { batchsize: %d } }'


def recipe(path):
    """The job's words, without those that say where and how it is split."""
    text = re.sub(r"#.*", "", path.read_text())
    text = re.sub(r'(?m)^name: ".*"|cluster \{[^}]*\}|partition_dim: \S+|auto_partition: true', "", text)
    return re.sub(r'srclayers: \[(".*"), (".*")\]', r"srclayers: \1 srclayers: \2", text).split()


class SplitExamplesTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.root = Path(scratch.name)

    def run_command(self, *command, status=0):
        run = subprocess.run(command, cwd=self.root, capture_output=True, text=True, timeout=400, check=False)
        self.assertEqual(run.returncode, status, run.stderr)
        return run

    def singa(self, net, job, *flags):
        return self.run_command(SINGA, "-conf", EXAMPLES / net / f"{job}.conf", *flags).stdout

    def make_alexnet_data(self, images, status=0):
        script = EXAMPLES / "alexnet/make_stand_in_data.py"
        return self.run_command(sys.executable, script, "examples/alexnet/data", "--images", str(images), status=status)

    def make_cifar10_data(self):
        folder = self.root / "examples/cifar10/data"
        folder.mkdir(parents=True)
        rng = random.Random(0)
        for name in [f"data_batch_{number}" for number in range(1, 6)] + ["test_batch"]:
            (folder / f"{name}.bin").write_bytes(b"".join(bytes([label]) + rng.randbytes(3072) for label in range(10)))

    def splits(self, net, job, parameters):
        """The split of each layer after the input."""
        summary = self.singa(net, job, "-check")
        self.assertIn(f"Parameters: {parameters} values", summary)
        self.assertIn("; 2 processes", summary)
        return dict(re.findall(r"(?m)^  (?!data )(\w+) +k\w+ +(batch|feature|whole)\b", summary))

    def assert_hand_written_splits(self, net, parameters, dense_part):
        batch = self.splits(net, "batch", parameters)
        self.assertEqual(set(batch.values()), {"batch"})
        self.assertEqual(self.splits(net, "hybrid", parameters),
                         batch | dict.fromkeys(dense_part, "feature") | {"loss": "whole"})
        self.assertEqual(list(self.splits(net, "auto", parameters)), list(batch))

    def assert_same_losses(self, net, jobs, override, reports):
        losses = {}
        for job in jobs:
            self.singa(net, job, "-override", f'{override} disp_freq: 1 cluster {{ workspace: "{job}" }}')
            lines = (self.root / job / "metrics.jsonl").read_text().splitlines()
            losses[job] = [json.loads(line)["loss"] for line in lines]
            self.assertEqual(len(losses[job]), reports)
            for loss, expected in zip(losses[job], losses[jobs[0]]):
                self.assertAlmostEqual(loss, expected, delta=1e-3 * expected, msg=losses)

    def test_only_the_split_differs(self):
        for net, first in (("alexnet", "batch"), ("cifar10", "job")):
            for scheme in SCHEMES:
                with self.subTest(net=net, scheme=scheme):
                    self.assertEqual(recipe(EXAMPLES / net / f"{scheme}.conf"), recipe(EXAMPLES / net / f"{first}.conf"))

    def test_alexnet_splits(self):
        self.make_alexnet_data(4)
        dense_part = ["dense6", "relu6", "drop6", "dense7", "relu7", "drop7", "scores"]
        self.assert_hand_written_splits("alexnet", 62378344, dense_part)
        automatic = self.splits("alexnet", "auto", 62378344)
        self.assertEqual((automatic["conv2"], automatic["dense6"]), ("batch", "feature"))

    def test_cifar10_splits(self):
        self.make_cifar10_data()
        self.assert_hand_written_splits("cifar10", 298666, ["scores"])

    def test_a_narrow_alexnet_gives_the_same_losses(self):
        self.make_alexnet_data(4)
        narrow = [f'layer {{ name: "conv{i}" convolution_conf {{ num_filters: 8 }} }}' for i in range(1, 6)]
        narrow += [f'layer {{ name: "dense{i}" innerproduct_conf {{ num_output: 32 }} }}' for i in (6, 7)]
        override = f"train_steps: 2 neuralnet {{ {SMALL_BATCH % 2} {' '.join(narrow)} }}"
        self.assert_same_losses("alexnet", SCHEMES, override, reports=4)

    def test_cifar10_gives_one_workers_losses(self):
        self.make_cifar10_data()
        override = f"train_steps: 3 neuralnet {{ {SMALL_BATCH % 4} }}"
        self.assert_same_losses("cifar10", ("job", *SCHEMES), override, reports=5)

    def test_stand_in_data_replaces_nothing(self):
        self.make_alexnet_data(1)
        images = self.root / "examples/alexnet/data/train-images.idx"
        before = images.read_bytes()
        self.assertIn("exists", self.make_alexnet_data(2, status=1).stderr)
        self.assertTrue(images.read_bytes() == before)


if __name__ == "__main__":
    unittest.main()
