"""Keeping the best model, and stopping when it no longer improves."""

import re

from e2e.formats import read_group_steps, read_tensors, write_kvfile
from e2e.harness import make_samples

from layouts.harness import (
    BY_FEATURE,
    DOWNPOUR,
    HOGWILD,
    SEPARATE_SERVERS,
    TWO_PROCESSES,
    TWO_WORKERS,
    LayoutTest,
    workspace,
)

PATIENCE = 4
STOPPING = f" early_stopping {{ patience: {PATIENCE} }} "


class EarlyStoppingTest(LayoutTest):
    def setUp(self):
        super().setUp()
        # With wrong labels among them, a model that grows sure validates worse.
        samples = enumerate(make_samples(23, seed=2))
        write_kvfile(
            self.folder / "test.bin",
            [((label + (i % 4 == 0)) % 3, pixels) for i, (label, pixels) in samples],
        )
        self.edit_job("train_steps: 24", "train_steps: 500")
        self.edit_job("test_freq: 4 test_steps: 2", "test_freq: 1000 test_steps: -1")
        self.edit_job(
            "validate_freq: 7 validate_steps: 1", "validate_freq: 3 validate_steps: -1"
        )

    def best(self, folder="ws"):
        return self.folder / folder / "checkpoint/best.safetensors"

    def validations(self, metric="loss"):
        return {r["step"]: r[metric] for r in self.reports("validation")[0]}

    def assert_best_is_tested(self, override, loss):
        log = self.run_job(override, "-test")
        self.assertRegex(log, r"(?s)Taking the best model.*best.safetensors")
        self.assertAlmostEqual(
            float(re.search(r"Loss = ([\d.]+)", log)[1]), loss, places=5
        )

    def assert_as_unbroken_with_best(self, override):
        self.run_job(override + workspace("one"))
        self.assertEqual(self.metrics(), self.metrics("one"))
        self.assertEqual(self.best().read_bytes(), self.best("one").read_bytes())
        end = self.saved_steps("one")[-1]
        self.assertEqual(
            self.checkpoint(end).read_bytes(), self.checkpoint(end, "one").read_bytes()
        )

    def test_early_stopping_keeps_the_model_that_validated_best_on_every_layout(self):
        split = TWO_PROCESSES + BY_FEATURE
        for layout in ("", TWO_WORKERS, split, SEPARATE_SERVERS, DOWNPOUR, HOGWILD):
            with self.subTest(layout=layout):
                job = f"{layout} {STOPPING} keep_checkpoints: 1"
                log = self.run_job(job)
                losses = self.validations()
                best = min(losses, key=losses.get)
                end = best + 3 * PATIENCE
                self.assertEqual(list(losses), [*range(0, end + 1, 3)])
                self.assertRegex(
                    log, rf"Stopped early at step {end}: .*loss.*patience is 4"
                )
                self.assertIn(f"best.safetensors (step {best},", log)
                self.assertEqual(self.saved_steps(), [end])
                self.assertEqual(self.reported_steps("test"), {0: [0, end]})
                self.assertEqual(read_group_steps(self.best())[0], best)
                self.assert_best_is_tested(job, losses[best])
                before = self.snapshot()
                self.assertIn("Nothing to do", self.run_job(job, "-resume"))
                self.assertEqual(self.snapshot(), before)

    def test_a_resumed_run_decides_as_an_unbroken_one(self):
        self.run_job(STOPPING)
        best = read_group_steps(self.best())[0]
        self.assertGreater(best, 5)
        # First with the patience half used, then with no checkpoint after the best.
        for last in (best + 8, best - 1):
            for step in self.saved_steps():
                if step > last:
                    self.checkpoint(step).unlink()
            step = max(best, self.saved_steps()[-1])
            self.assertIn(
                f"Resuming at step {step}\n", self.run_job(STOPPING, "-resume")
            )
            self.assert_as_unbroken_with_best(STOPPING)

    def test_a_missing_final_test_is_made_up_without_training(self):
        for layout in ("", DOWNPOUR):
            self.run_job(layout + STOPPING)
            steps = {
                phase: self.reported_steps(phase)
                for phase in ("train", "validation", "test")
            }
            file = self.workspace / "metrics.jsonl"
            file.write_text(file.read_text()[:-20])
            self.run_job(layout + STOPPING, "-resume")
            self.assertEqual(
                {phase: self.reported_steps(phase) for phase in steps}, steps
            )

    def test_more_steps_or_patience_let_it_go_on(self):
        self.run_job(STOPPING + workspace("one"))
        [*_, end] = self.saved_steps("one")
        # The validation with which it ends here uses no patience.
        self.run_job(f"{STOPPING} train_steps: {end - 1}")
        self.assertIn(
            f"Stopped early at step {end}:", self.run_job(STOPPING, "-resume")
        )
        self.run_job(f"early_stopping {{ patience: {PATIENCE + 1} }}", "-resume")
        self.assertGreater(self.saved_steps()[-1], end)

    def test_without_patience_it_trains_on_and_judges_the_last_model_too(self):
        for layout in ("", TWO_PROCESSES, DOWNPOUR):
            job = f"{layout} early_stopping {{ }} train_steps: 4 validate_freq: 100"
            self.assertNotIn("Stopped early", self.run_job(job))
            self.assertEqual(list(self.validations()), [0, 4])
            self.assertEqual(
                read_tensors(self.best()), read_tensors(self.checkpoint(4))
            )
            self.assertIn("Nothing to do", self.run_job(job, "-resume"))

    def test_metric_direction_and_least_change(self):
        for fields, metric, choose in (
            ('metric: "accuracy"', "accuracy", max),
            ('metric: "accuracy" higher_is_better: false', "accuracy", min),
            ("higher_is_better: true", "loss", max),
        ):
            self.run_job(f"train_steps: 30 early_stopping {{ {fields} }}")
            values = self.validations(metric)
            self.assertEqual(
                read_group_steps(self.best()), [choose(values, key=values.get)]
            )
        self.run_job("early_stopping { patience: 2 min_delta: 100 }")
        self.assertEqual(
            (read_group_steps(self.best()), self.saved_steps()[-1]), ([0], 6)
        )

    def test_a_changed_metric_or_a_lost_best_model_is_warned_of(self):
        self.run_job("early_stopping { } train_steps: 6")
        self.best().write_bytes(self.best().read_bytes()[:-1] + b"!")
        log = self.run_job("early_stopping { }", "-test")
        self.assertRegex(log, r"(?s)best.safetensors.* damaged.*Load .*step6")
        log = self.run_job("early_stopping { } train_steps: 9", "-resume")
        self.assertIn("no longer in the workspace", log)
        log = self.run_job(
            'early_stopping { metric: "accuracy" } train_steps: 12', "-resume"
        )
        self.assertRegex(log, "starts over.*lowest loss")

    def test_a_fresh_run_moves_the_best_model_aside_but_not_a_users_file(self):
        self.run_job("early_stopping { } train_steps: 3")
        self.run_job("train_steps: 3")
        self.assertFalse(self.best().exists())
        self.assertTrue(self.best("ws/earlier/1").exists())
        self.best().write_bytes(self.checkpoint(3).read_bytes())
        self.run_job("train_steps: 2")
        self.assertTrue(self.best().exists())

    def test_a_job_that_cannot_be_judged_is_refused(self):
        for flags in ([], ["-check"]):
            self.refuse(
                'early_stopping { metric: "mae" }',
                *flags,
                says=['"mae"', '"accuracy", "auc", "balanced_accuracy", "f1", "loss"'],
            )
        self.refuse(
            f"{TWO_PROCESSES} {STOPPING} validate_freq: 0", says=["validate_freq is 0"]
        )
