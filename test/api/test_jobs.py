"""Jobs with extensions and user types, their mistakes, and code that fails."""

import os
import subprocess

from e2e.harness import SINGA, TIME_LIMIT_S
from gpus import harness as gpus
from hosts.harness import ScriptTest
from layouts.harness import (
    BY_FEATURE,
    DOWNPOUR,
    SEPARATE_SERVERS,
    STEPS,
    TWO_PROCESSES,
    TWO_WORKERS,
    layers,
    workspace,
)

from api.harness import ALL_BUT_ALGORITHM, PARTS, ApiTest, faulty

PLAIN_SINGA = os.environ["PLAIN_SINGA"]


class OptionsTest(ApiTest):
    def test_overrides_set_extensions(self):
        self.use(*PARTS)
        self.run_job(workspace("one"))
        for right in ["outputs: 6", "beta]: 0.8", "life]: 10", "bound]: 0.25"]:
            self.edit_job(right, right.split()[0] + " 1")
        self.run_job(
            "updater { [api.beta]: 0.8 learning_rate { [api.half_life]: 10 } }"
            + layers(
                'name: "hidden" [api.layer] { outputs: 6 }',
                'name: "fc" param { name: "w2" init { user_type: "even" '
                '[api.bound]: 0.25 } } param { name: "b2" lr_scale: 2 }',
            )
        )
        self.assertEqual(self.metrics(), self.metrics("one"))

    def test_a_layer_reads_the_job(self):
        self.use("loss")
        self.assertIn(", hits = ", self.run_job('[api.metric]: "hits"'))
        self.assertIn("hits", self.metrics()[0])
        self.refuse('[api.metric]: "step"', says=['names a metric "step"'])

    def test_mistakes_have_positions(self):
        for old, new, says in [
            ("outputs: 6", "output: 6", ["job.conf:16:", "outputs"]),
            ("outputs: 6", "outputs: 0", ["job.conf:16:", '"dense"', "(7, 0)"]),
            ("beta]: 0.8", 'beta]: "x"', ["job.conf:3:", 'beta is "x"']),
            ("api.beta", "api.betta", ["job.conf:3:", "api.betta"]),
            ('"dense"', '"dence"', ["job.conf:16:", 'mean "dense"']),
            ('"adam"', '"adan"', ["job.conf:3:", '"adam", "twin"']),
            ('"halving"', '"x"', ["job.conf:5:", '"halving"']),
            ('"even"', '"x"', ["job.conf:21:", '"even"']),
            ('"plain"', '"x"', ["job.conf:2:", '"plain"']),
        ]:
            with self.subTest(new=new):
                self.use(*PARTS)
                self.edit_job(old, new)
                self.refuse("", says=says)
                self.refuse("", "-check", says=says)
        self.use(*PARTS)
        self.refuse("updater { [api.beta]: x }", says=["-override:1:", "beta is x"])

    def test_labels_are_checked_before_training(self):
        self.use("loss")
        self.edit_job("num_output: 3", "num_output: 2")
        self.refuse("", says=["train.bin", '"loss"'])

    def test_a_param_has_no_user_type(self):
        self.use()
        self.edit_job('name: "w1"', 'name: "w1" user_type: "mine"')
        self.refuse("", says=["job.conf:17:", "user_type", "init"])

    def test_singa_itself_asks_for_the_program(self):
        def error():
            run = subprocess.run(
                [PLAIN_SINGA, "-conf", "job.conf"],
                cwd=self.folder,
                text=True,
                capture_output=True,
                timeout=TIME_LIMIT_S,
                check=False,
            )
            self.assertEqual(run.returncode, 2, run.stderr)
            return self.only_error(run.stderr)

        self.use("updater")
        self.assertRegex(error(), r"job.conf:3:.*api\.beta\S* is not an extension")
        for part, (built_in, _) in PARTS.items():
            self.use()
            field = "user_alg" if part == "algorithm" else "user_type"
            self.edit_job(built_in, f'{field}: "mine"')
            self.assertIn(f'{field} "mine" is not in this program', error())


class FaultTest(ApiTest):
    LAYOUTS = ("", TWO_WORKERS, TWO_PROCESSES)

    def assert_fails(self, place, layouts, says):

        for layout in layouts:
            with self.subTest(place=place, layout=layout):
                log = self.run_job(layout, status=1, env=faulty(place))
                self.assertEqual(self.only_error(log).count("failed"), 1, log)
                self.assertIn(says, self.only_error(log))

    def test_before_training(self):
        self.use(*PARTS)
        for layout in ("", TWO_PROCESSES):
            for place, says in [
                ("constructor", ['"hidden"', "trouble in constructor"]),
                ("setup", ["job.conf:16:", '"hidden"', "trouble in setup"]),
                ("initialiser", ["job.conf:21:", '"w2"', "trouble in initialiser"]),
                ("odd setup", ['"hidden"', "std::exception"]),
                ("odd initialiser", ['"w2"', "std::exception"]),
            ]:
                with self.subTest(place=place, layout=layout):
                    self.refuse(layout, says=says, env=faulty(place))

    def test_in_a_layer(self):
        self.use(*ALL_BUT_ALGORITHM)
        more = (TWO_WORKERS + BY_FEATURE, DOWNPOUR, gpus.ONE_GPU)
        for place in ("forward", "backward", "evaluation"):
            says = f'layer "hidden" failed: trouble in {place}'
            self.assert_fails(place, self.LAYOUTS + more, says)
        self.assert_fails("odd forward", self.LAYOUTS, "std::exception")
        self.assert_fails("show", self.LAYOUTS, 'layer "loss" failed: trouble')

    def test_in_a_layer_among_gpus_that_sum(self):
        self.use("hidden")
        for place in ("forward", "backward", "evaluation"):
            self.assert_fails(place, [gpus.COLLECTIVE, gpus.GPU_SERVERS], "trouble")

    def test_in_the_optimiser(self):
        self.use(*ALL_BUT_ALGORITHM)
        layouts = (*self.LAYOUTS, SEPARATE_SERVERS, DOWNPOUR)
        self.assert_fails("updater", layouts, 'updater "adam" failed: trouble')
        self.assert_fails("schedule", layouts, 'schedule "halving" failed: trouble')
        self.assert_fails("rate", [""], "gave the rate nan at step 7")

    def test_in_an_algorithm(self):
        self.use(*PARTS)
        for place, says in [
            ("algorithm", 'algorithm "plain" failed: trouble'),
            ("odd algorithm", "std::exception"),
            ("idle", "never called ComputeGradients"),
            ("early", "before it called ComputeGradients"),
            ("name", 'no parameter "w22"'),
            ("size", '0 values for "b2", which has 3'),
            ("forward", 'layer "hidden" failed: trouble'),
        ]:
            self.assert_fails(place, ["", TWO_PROCESSES], says)

    def test_an_algorithm_cannot_hide_a_failed_pass(self):
        self.use(*PARTS)
        self.edit_job('"plain"', '"heedless"')
        self.assert_fails("backward", self.LAYOUTS, 'layer "hidden" failed')

    def test_the_last_checkpoint_survives(self):
        self.use(*PARTS)
        self.run_job(status=1, env=faulty("updater"))
        self.assertEqual(self.saved_steps()[-1], 5)
        self.run_job("", "-resume")
        self.assert_as_unbroken(STEPS)


class LaunchTest(ScriptTest, ApiTest):
    def test_the_script_runs_the_program(self):
        (self.home / "singa").unlink()
        (self.home / "singa").symlink_to(PLAIN_SINGA)
        (self.home / "mine").symlink_to(SINGA)
        self.use(*ALL_BUT_ALGORITHM)
        output, _ = self.singa_run(SEPARATE_SERVERS, "-exec", "./mine")
        self.assertEqual(output.count("Executing : ./mine "), 3)
        self.assert_as_unbroken(STEPS, SEPARATE_SERVERS)

    def test_singa_run_finds_the_layout_among_unknown_extensions(self):
        (self.home / "singa").unlink()
        (self.home / "singa").symlink_to(PLAIN_SINGA)
        self.use(*PARTS)
        others = """\t[a.b]: -1, [c]: "]" '{' [d] < e: [1, 2] [f] { } >; [g]: [x, y]"""
        flags = ["-exec", "true"]
        output, _ = self.singa_run(others + TWO_PROCESSES + others, *flags)
        self.assertEqual(output.count("Executing"), 2)
        self.edit_job("num_output: 3", "num_outptu: 3")
        self.assertIn("job.conf:20:", self.singa_run("", *flags, status=2)[1])
