"""The benchmark scripts: their arithmetic on made-up times, and short real runs."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

BENCH = Path(__file__).resolve().parents[2] / "bench"
sys.path.insert(0, str(BENCH))

from accuracy import Curve, draw, watch_tests
from layer_times import steps_to_time
from link import parse_rate
from projection import BARRIER_S, finish_time
from scheme_jobs import SCHEMES, JobFolder
from scheme_results import Case, Projection, Results, Split
from scheme_rounds import contenders
from workloads import MOST_RANDOM_FLOP, WORKLOADS

SINGA = os.environ["SINGA"]


def made_up_case():
    """The machine is twice as slow after round 0, which is the only one that `batch` ran."""
    return Case("mlp", 64, 1, [Split(["batch"], 1, 1000, 1000, [15]),
                               Split(["feature", "hybrid"], 1, 1000, 1000, [10, 20, 20]),
                               Split(["whole-loss"], 1, 1000, 1000, [11, 30, 30]),
                               Split(["automatic"], 1, 1000, 1250, [12, 24, 50])])


def can_make_networks():
    return subprocess.run(["unshare", "--net", "true"], capture_output=True, check=False).returncode == 0


class ScriptsTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        projection = Projection("mlp", 512, 1, 60, {scheme: [6, 5, 4, 3, 2, 1] for scheme in SCHEMES})
        Results("no machine", [(1, 0.9)], [made_up_case()], [projection]).save(self.folder / "made-up.json")

    def script(self, name, *arguments, status=0):
        run = subprocess.run([sys.executable, "-B", BENCH / name, *arguments], cwd=self.folder, capture_output=True,
                             text=True, timeout=500, check=False)
        self.assertEqual(run.returncode, status, run.stderr)
        self.assertNotIn("Traceback", run.stderr)
        return run

    def test_recovery_times_real_restarts(self):
        name, median, longest = self.script("recovery.py", SINGA, "lenet", "--kills", "2").stdout.split()[-3:]
        self.assertEqual(name, "lenet")
        self.assertTrue(0 < float(median) <= float(longest))

    def test_limits_gives_each_layer_its_share(self):
        out = self.script("limits.py", SINGA, "lenet", "--only-layers").stdout
        self.assertRegex(out, r"^\d+ threads of \S+: [1-9]\d* GFLOP/s")
        shares = dict(re.findall(r"(?m)^(\w+)(?: +[\d.]+){4} +(products|memory) +\d+%$", out))
        self.assertEqual(len([name for name in shares if "convolution" in name or "innerproduct" in name]), 4)

    def test_the_projection_is_marked_and_names_its_limits(self):
        out = self.script("projection.py", SINGA, "lenet", "--cores", "16", "--steps", "1").stdout
        self.assertRegex(out, r"^lenet: [\d.]+ ms measured on one core\n  PROJECTED for 16 cores: [\d.]+ times.*\n"
                              r"( +-?[\d.]+% is lost in \w.*\n){3}$")

    def test_the_projection_lets_idle_threads_take_tasks(self):
        self.assertEqual(finish_time([3], 8), 3)
        self.assertEqual(finish_time([3, 1, 1, 1], 2), 3 + BARRIER_S)
        self.assertEqual(finish_time([1, 1, 1], 2), 2 + BARRIER_S)

    def test_random_nets_repeat_and_are_valid_jobs(self):
        for seed in range(8):
            with self.subTest(seed):
                net = WORKLOADS[f"random{seed}"](self.folder)
                self.assertEqual(net.conf(), WORKLOADS[f"random{seed}"](None).conf())
                self.assertLessEqual(net.flop, MOST_RANDOM_FLOP)
                (self.folder / "job.conf").write_text("train_steps: 1 " + net.conf())
                subprocess.run([SINGA, "-conf", "job.conf", "-check"], cwd=self.folder, capture_output=True, check=True)

    def test_a_slow_machine_times_layers_over_fewer_steps(self):
        self.assertEqual([steps_to_time(10**9, gflops) for gflops in (0.1, 5, 50, 5000)], [4, 20, 200, 500])

    def test_accuracy_follows_a_run_and_draws_it(self):
        job = BENCH.parent / "examples/fashion-mnist/mlp.conf"
        override = f'train_steps: 40 test_freq: 20 test_after: 20 cluster {{ workspace: "{self.folder}" }}'
        points = watch_tests([SINGA, "-conf", str(job), "-override", override])
        lines = (self.folder / "metrics.jsonl").read_text().splitlines()
        tests = [line for line in map(json.loads, lines) if line["phase"] == "test"]
        self.assertEqual([round(share, 2) for _, share in points], [round(100 * test["accuracy"], 2) for test in tests])
        svg = draw([Curve(Path("it's.conf"), program, points) for program in ("singa", "PyTorch")])
        self.assertIn("PyTorch, it's.conf", "".join(ElementTree.fromstring(svg).itertext()))

    def test_each_recipe_learns(self):
        jobs = list((BENCH.parent / "examples/fashion-mnist").glob("*.conf"))
        self.assertIn("quick.conf", [job.name for job in jobs])
        for job in jobs:
            with self.subTest(job.name):
                # Full batches take minutes under the sanitizers.
                small = self.folder / job.name
                small.write_text(job.read_text().replace("batchsize: 128", "batchsize: 24"))
                override = ("train_steps: 25 test_steps: 1 updater { learning_rate { base_lr: 0.004 warmup_steps: 1 } } "
                            f'cluster {{ workspace: "{self.folder / job.stem}" }}')
                _, percent = watch_tests([SINGA, "-conf", str(small), "-override", override])[-1]
                self.assertGreater(percent, 25)

    def test_rates(self):
        self.assertEqual([parse_rate(rate) for rate in ("10gbit", "500mbit", "125mbps")], [10, 0.5, 1])

    def test_times_are_compared_within_rounds(self):
        case = made_up_case()
        self.assertEqual(case.best_hand_written().schemes, ["feature", "hybrid"])
        self.assertAlmostEqual(case.automatic_over_best(), 1.2)

    def test_splits_far_behind_drop_out(self):
        case = made_up_case()
        self.assertEqual([split.schemes[0] for split in contenders(case, 3)], ["feature", "automatic"])

    def test_limits_set_the_status(self):
        for within, share, status in (("1.21", "0.21", 0), ("1.19", "0.21", 1), ("1.21", "0.19", 1)):
            run = self.script("schemes.py", "--load", "made-up.json", "--need-within", within, "--need-bytes", share,
                              status=status)
            self.assertRegex(run.stdout, r"(?s)feature = hybrid +20\.0 .*NOT MEASURED.*took 1\.20 .* off by 20\.0%")

    def test_the_picture_repeats_and_marks_the_projection(self):
        for name in ("a.svg", "b.svg"):
            self.assertEqual(self.script("schemes.py", "--load", "made-up.json", "--picture", name).stderr, "")
        svg = (self.folder / "a.svg").read_text()
        self.assertEqual(svg, (self.folder / "b.svg").read_text())
        text = "".join(ElementTree.fromstring(svg).itertext())
        self.assertIn("not measured", text)
        self.assertEqual(text.count("MLP, 1 Gbit/s"), 2)

    def test_bad_arguments_are_refused_before_measuring(self):
        for arguments, message in (([], "name either"), ([SINGA, "vgg"], "no net 'vgg'"),
                                   ([SINGA, "--links", "fast"], "such as 1gbit"),
                                   ([SINGA, "--save", "absent/a.json"], "cannot write")):
            self.assertIn(message, self.script("schemes.py", *arguments, status=2).stderr)

    def test_alexnets_schemes(self):
        job = JobFolder.write(SINGA, self.folder / "alexnet", "alexnet")
        convolutions, dense = ("batch",) * 16, ("feature",) * 7
        self.assertEqual(job.predict("hybrid", 16, 1).splits, (*convolutions, *dense, "batch"))
        self.assertEqual(job.predict("whole-loss", 16, 1).splits, (*convolutions, *dense, "whole"))

    @unittest.skipUnless(can_make_networks(), "making a network namespace takes root")
    def test_a_real_round(self):
        run = self.script("schemes.py", SINGA, "mlp", "--batches", "4", "--links", "10gbit", "--rounds", "1",
                          "--save", "real.json")
        self.assertEqual(self.script("schemes.py", "--load", "real.json").stdout, run.stdout)
        (case,) = Results.load(self.folder / "real.json").cases
        self.assertEqual({len(split.rounds_ms) for split in case.splits}, {1})
        self.assertIs(case.split_of("feature"), case.split_of("hybrid"))
        self.assertIsNot(case.split_of("feature"), case.split_of("whole-loss"))
        # Each process sends half of the 11,972,510 gradients and half of the weights.
        self.assertAlmostEqual(case.split_of("batch").measured_bytes / (2 * 4 * 11972510), 1, delta=0.05)

    @unittest.skipUnless(can_make_networks() and shutil.which("bible"), "it takes root and the package bible-kjv")
    @unittest.skipIf(b"__asan_init" in Path(SINGA).read_bytes(), "its GPT takes many minutes under AddressSanitizer")
    def test_local_steps_gives_the_share_of_computing_and_the_loss(self):
        run = self.script("local_steps.py", SINGA, "local", "synchronous", "--steps", "12", "--local-steps", "4",
                          "--link", "10gbit", "--override", "test_steps: 1")
        self.assertRegex(run.stdout, r"validation loss \d.*\n  computing for [\d.]+% .*\n  the loss is [+-][\d.]+%")

    def test_csv_load_reads_each_kind_at_two_sizes(self):
        run = self.script("csv_load.py", SINGA, "--megabytes", "2", "--rows", "5000", "--runs", "1")
        for kind in ("decimals", "pixels", "spreadsheet"):
            self.assertRegex(run.stdout, rf"{kind} +1( +[\d.]+){{4}}\n{kind} +2( +[\d.]+){{4}}\n")

    def test_large_model_runs_both_layouts(self):
        run = self.script("large_model.py", SINGA, "--width", "256", "--need-share", "0", status=1)
        self.assertRegex(run.stdout, r"(?s)^1 MiB of parameters.*\nfresh( +[\d.]+){3}\nresumed( +[\d.]+){3}\n$")

    def test_large_model_writes_a_llama_that_trains(self):
        run = self.script("large_model.py", SINGA, "--model", "lora", "--width", "64", "--procs", "2")
        self.assertRegex(run.stdout, r"\nresumed( +[\d.]+){3}\n$")

    def test_language_gives_the_memory_of_each_length(self):
        run = self.script("language.py", SINGA, "--lengths", "8,4")
        self.assertRegex(run.stdout, r"\n +4 +[1-9]\d*\n +8 +[1-9]\d* +-?[\d.]+\n$")

    def test_the_gpu_comparison_takes_the_fastest_peer_and_gives_floors(self):
        peer = self.folder / "python"
        lines = [{"gflops": 10, "gbps": 1}, {"mode": "eager", "ms": 9000}, {"mode": "eager+graph", "ms": 8000}]
        peer.write_text("#!/bin/sh\n" + "".join(f"echo '{json.dumps(line)}'\n" for line in lines))
        peer.chmod(0o755)
        out = self.script("compare.py", os.environ["SIMULATED_SINGA"], "--gpu", "lenet", "--rounds", "1", "--python", peer,
                          "--modes", "eager,compile", "--job", "train_steps: 7 disp_freq: 2").stdout
        ours, ratio = re.search(r"(?m)^lenet +([\d.]+) +[\d,]+ +8000.000  eager\+graph +([\d.]+)  "
                                r"not timed: compile, compile\+graph$", out).groups()
        self.assertAlmostEqual(float(ratio) * float(ours) / 8000, 1, delta=0.02)
        # This layer's product of 51.2 MFLOP takes longer than its 1.9 MB.
        self.assertRegex(out, r"(?m)^ +1 +[\d.]+ +5.100 +products +\d+%  .*64, 800.*800, 500")
        self.assertRegex(out, r"(?m)^ +1 +[\d.]+ +[\d.]+ +memory +\d+%  ")

    def test_checkpoint_cost_compares_periods(self):
        run = self.script("checkpoint_cost.py", SINGA, "--workload", "lenet", "--every", "2", "--pairs", "2")
        self.assertRegex(run.stdout, r"^2 steps of lenet take \d+ ms, and a checkpoint adds -?\d+ ms")


if __name__ == "__main__":
    unittest.main()
