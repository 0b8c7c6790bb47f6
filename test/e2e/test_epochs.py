"""Jobs whose length is a number of passes over their data."""

import re

from layouts.harness import TWO_PROCESSES, LayoutTest, cluster, workspace

# 150 samples are 15 batches.
JOB = """\
epochs: 3 cluster { workspace: "ws" }
updater { type: kSGD learning_rate { type: kFixed base_lr: 0.05 } }
neuralnet {
  layer { name: "data" type: kCSVInput store_conf {
    path: "rows.csv" label_column: "label" batchsize: 10 } }
  layer { name: "fc" type: kInnerProduct srclayers: "data"
    innerproduct_conf { num_output: 2 } }
  layer { name: "loss" type: kSoftmaxLoss srclayers: ["fc", "data"] }
}
"""


def store(fields):
    return f' neuralnet {{ layer {{ name: "data" store_conf {{ {fields} }} }} }} '


def schedule(fields):
    return f" updater {{ learning_rate {{ {fields} }} }} "


class EpochsTest(LayoutTest):
    def setUp(self):
        super().setUp()
        (self.folder / "job.conf").write_text(JOB)
        rows = [f"{i % 2},{i % 2 + i / 200},{i % 7 / 7}" for i in range(150)]
        (self.folder / "rows.csv").write_text("\n".join(["label,x,y", *rows, ""]))

    def steps_of(self, phase):
        return [r["step"] for r in self.metrics() if r["phase"] == phase]

    def test_the_last_batch_completes_the_last_pass(self):
        for override, steps in (
            ("", 45),
            ("epochs: 0.2", 3),
            (store("batchsize: 64"), 8),
            ("step: 100", 145),
            (cluster(nworker_groups=2), 23),
            (cluster(nworker_groups=3, nworkers_per_procs=3), 15),
            (TWO_PROCESSES, 45),
        ):
            with self.subTest(override):
                self.run_job(override)
                self.assertEqual(self.saved_steps(), [steps])

    def test_a_text_is_read_as_often(self):
        (self.folder / "text.txt").write_text("abcde" * 80 + "a")
        self.edit_job("neuralnet {", "neuralnet { unroll_len: 5")
        self.edit_job("kCSVInput store_conf", "kCharRNN char_rnn_conf")
        self.edit_job('"rows.csv" label_column: "label"', '"text.txt" unroll_len: 5')
        self.edit_job("num_output: 2", "num_output: 5")
        log = self.run_job()
        per_epoch = int(re.search(r"per epoch = (\d+)", log)[1])
        self.assertEqual(self.saved_steps(), [3 * per_epoch])

    def test_schedules_span_the_run(self):
        for kind in ("Linear", "Cosine"):
            curve = f"type: k{kind} {kind.lower()}_conf {{ change_freq: 45 }}"
            for layout in (
                "",
                cluster(nservers_per_group=2, server_worker_separate="true"),
            ):
                with self.subTest(kind + layout):
                    self.run_job(schedule(f"type: k{kind}") + layout)
                    written = f"train_steps: 45 disp_freq: 15 disp_after: 14 {schedule(curve)}"
                    self.run_job(written + workspace("one"))
                    for found, wanted in zip(
                        self.metrics(), self.metrics("one"), strict=True
                    ):
                        self.assertAlmostEqual(found["loss"], wanted["loss"], 6)

    def test_reports_come_once_an_epoch_and_the_last_model_is_validated(self):
        log = self.run_job(store("validation_share: 0.2 batchsize: 1"))
        samples = int(re.search(r"(\d+) samples of shape", log)[1])
        self.assertEqual(self.steps_of("train"), [n * samples - 1 for n in (1, 2, 3)])
        self.assertEqual(
            self.steps_of("validation"), [0, samples, 2 * samples, 3 * samples]
        )

    def test_written_periods_hold(self):
        self.run_job("disp_freq: 0 validate_freq: 20" + store("validation_share: 0.2"))
        self.assertEqual(self.steps_of("train"), [])
        self.assertEqual(self.steps_of("validation"), [0, 20, *self.saved_steps()])

    def test_patience_counts_epochs(self):
        stopping = "epochs: 100 early_stopping { patience: 4 min_delta: 100 }"
        log = self.run_job(stopping + store("validation_share: 0.2 batchsize: 1"))
        samples = int(re.search(r"(\d+) samples of shape", log)[1])
        self.assertIn(f"Stopped early at step {4 * samples}:", log)

    def test_resuming_with_more_epochs_equals_an_unbroken_run(self):
        held_out = store("validation_share: 0.2 batchsize: 1")
        self.run_job("epochs: 1" + held_out)
        self.assertIn(
            "and epochs is 1", self.run_job("epochs: 1" + held_out, "-resume")
        )
        self.run_job(held_out, "-resume")
        self.run_job(held_out + workspace("one"))
        self.assertEqual(self.metrics(), self.metrics("one"))
        [end] = self.saved_steps("one")
        self.assertEqual(
            self.checkpoint(end).read_bytes(), self.checkpoint(end, "one").read_bytes()
        )

    def test_resuming_counts_the_samples_that_were_read(self):
        self.run_job("epochs: 1")
        self.run_job("epochs: 2" + store("batchsize: 50"), "-resume")
        self.run_job(cluster(nworker_groups=3, nworkers_per_procs=3), "-resume")
        self.assertEqual(self.saved_steps(), [15, 18, 23])

    def test_an_override_replaces_either_length_with_the_other(self):
        self.run_job("train_steps: 7")
        self.assertEqual(self.saved_steps(), [7])
        self.edit_job("epochs: 3", "train_steps: 7")
        self.assertIn("ends at step 30", self.run_job("epochs: 2", "-check"))

    def test_the_stored_job_can_be_used(self):
        self.run_job()
        model = self.checkpoint(45)
        output = self.singa(
            "-model", model, "-predict", "rows.csv", "-output", "-"
        ).stdout
        self.assertEqual(len(output.splitlines()), 151)

    def test_mistakes(self):
        self.refuse("epochs: 1 train_steps: 5", says=["both epochs and train_steps"])
        self.refuse("epochs: -0.5", says=["epochs is -0.5", "at least 0"])
        self.refuse("epochs: inf", says=["finite"])
        self.refuse("epochs: 1e12", says=["1.5e+13 steps", "write fewer"])
        self.edit_job(
            'kCSVInput store_conf {\n    path: "rows.csv" label_column: "label" batchsize: 10',
            "kDummy dummy_conf { input: true shape: [10, 2]",
        )
        self.edit_job("kSoftmaxLoss", "kEuclideanLoss")
        self.refuse("", says=["no built-in input layer", "train_steps"])
