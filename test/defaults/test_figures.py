"""Validation and test figures are of the kept model, on samples that it never saw."""

import random

from layouts.harness import (
    BY_FEATURE,
    DOWNPOUR,
    HOGWILD,
    SEPARATE_SERVERS,
    TWO_PROCESSES,
)

from defaults.harness import DefaultsTest, data, make_rows

SINKS = """
  layer { name: "seen" type: kCSVOutput include: kTrain srclayers: "data" store_conf { path: "seen.csv" } }
  layer { name: "held" type: kCSVOutput exclude: kTrain srclayers: "data" store_conf { path: "held.csv" } }
"""


class HoldOutTest(DefaultsTest):
    def split(self, override="", *flags, share=0.2):
        """The features that a run has trained on, and those that it has held out."""
        self.run_job(override + data(f"validation_share: {share}", SINKS), *flags)
        return [{row[1:] for row in self.read_rows(name)} for name in ("seen.csv", "held.csv")]

    def test_no_change_moves_a_trained_sample_into_the_hold_out(self):
        rows = make_rows(100)
        seen, held = self.split("seed: 7")
        self.assertEqual((len(seen), len(held), len(seen | held)), (80, 20, 100))
        rows += make_rows(100, seed=1) + rows[:30]
        random.Random(0).shuffle(rows)
        self.write_rows(rows)
        later_seen, later_held = self.split("seed: 8 train_steps: 120", "-resume")
        self.assertLess(held, later_held)
        self.assertFalse(later_seen & later_held)
        self.assertEqual(self.split("", "-test")[1], later_held)
        tuned = self.split('checkpoint_path: "ws/checkpoint/step120.safetensors"', share=0.1)[1]
        self.assertLess(tuned, later_held)

    def test_a_share_cannot_grow(self):
        self.split()
        self.write_rows(make_rows(101))
        start = 'checkpoint_path: "ws/checkpoint/step60.safetensors"'
        for override, flags in ("", ["-test"]), ("", ["-resume"]), (start, []):
            self.refuse(override + data("validation_share: 0.3"), *flags, says=["had 0.2"])

    def test_trained_samples_are_known_under_another_file_name(self):
        self.run_job()
        start = 'checkpoint_path: "ws/checkpoint/step60.safetensors"'
        start += data('path: "more.csv" validation_share: 0.2')
        self.write_rows(make_rows(100)[:0:-1], "more.csv")
        self.refuse(start, says=["may have trained on this hold-out"])
        self.write_rows(make_rows(100, seed=1), "more.csv")
        self.assertIn("20 held out", self.run_job(start))

    def test_copies_stay_together_and_every_class_is_trained_on(self):
        rare = [(f"rare{i}", i, i, i) for i in range(20)]
        self.write_rows(make_rows(40) * 3 + rare)
        seen, held = self.split(share=0.5)
        self.assertTrue(held)
        self.assertFalse(seen & held)
        self.assertEqual(len({row[0] for row in self.read_rows("seen.csv")}), 23)

    def test_the_training_samples_are_no_measure(self):
        says = ["training samples", "validation_share"]
        self.refuse("validate_freq: 9 validate_steps: -1", says=says)
        self.refuse("test_freq: 9 test_steps: 1", says=says)
        self.run_job()
        self.refuse("", "-test", says=says)
        self.write_rows(make_rows(30, seed=1), "new.csv")
        self.run_job(data('path: "new.csv"'), "-test")
        self.add_test_layer("./train.csv")
        self.refuse("", "-test", says=says)
        self.edit_job("clude: kTest", "clude: kVal")
        self.refuse("validate_freq: 9 validate_steps: -1", says=says)

    def test_a_test_of_part_of_a_set_says_how_much(self):
        self.add_test_layer()
        self.assertIn("30 of the 100 samples", self.run_job("test_freq: 60 test_steps: 3"))
        self.assertIn("20 of the 100 samples", self.run_job("test_steps: 2", "-test"))
        self.assertNotIn("of the 100 samples", self.run_job("test_steps: 10", "-test"))


class KeptModelTest(DefaultsTest):
    # The worst model is kept, which is far from the last.
    JOB = "early_stopping { higher_is_better: true } test_freq: 999 test_steps: -1"

    def setUp(self):
        super().setUp()
        self.edit_job("batchsize: 16", "batchsize: 16 validation_share: 0.2")

    def test_the_final_test_and_the_report_are_of_the_best_model(self):
        for layout in "", TWO_PROCESSES + BY_FEATURE, SEPARATE_SERVERS, DOWNPOUR, HOGWILD:
            with self.subTest(layout=layout):
                self.run_job(self.JOB + layout)
                best = max(self.reports("validation")[0], key=lambda record: record["loss"])
                self.assertAlmostEqual(self.metrics()[-1]["loss"], best["loss"], 5)
                page = (self.workspace / "report.html").read_text()
                self.assertIn(f"In the test at step {best['step']},", page)
                last = self.run_job("", "-test", "-model", self.checkpoint(60))
                self.assertLess(self.figure("Loss", last), best["loss"])

    def test_validations_that_are_compared_read_the_same_samples(self):
        self.run_job(self.JOB)
        whole = [record["loss"] for record in self.reports("validation")[0]]
        self.run_job(self.JOB + " validate_steps: 1")
        self.assertEqual([record["loss"] for record in self.reports("validation")[0]], whole)

    def test_another_metric_keeps_the_former_best_model(self):
        self.run_job(self.JOB)
        best = self.workspace / "checkpoint/best.safetensors"
        former = best.read_bytes()
        self.run_job("early_stopping { } train_steps: 70", "-resume")
        self.assertNotEqual(best.read_bytes(), former)
        self.assertEqual(best.with_suffix(".safetensors.earlier").read_bytes(), former)

    def test_many_groups_learn_with_the_recipe_of_one(self):
        self.write_rows(make_rows(1000))
        job = "train_steps: 150 updater { type: kSGD momentum: 0.9 learning_rate { type: kCosine base_lr: 0.1 } }"
        for fields in "", "nworkers_per_procs: 8", "nserver_groups: 8 sync_freq: 8":
            with self.subTest(fields=fields):
                self.run_job(f"{job} cluster {{ nworker_groups: 8 {fields} }}")
                self.assertGreater(self.figure("accuracy", self.run_job("", "-test")), 0.9)
