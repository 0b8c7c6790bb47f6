"""A model carries all that shaped it, and a job cannot contradict that."""

import shutil
from pathlib import Path

import numpy as np
import onnxruntime
from e2e.formats import read_tensors
from PIL import Image

from defaults.harness import JOB, DefaultsTest, data, make_rows

MODEL = "ws/checkpoint/step60.safetensors"
FORMATS = Path(__file__).parents[1] / "formats"
TEXT_JOB = """\
train_steps: 60 threads: 1 cluster { workspace: "ws" }
updater { type: kAdam learning_rate { type: kFixed base_lr: 0.05 } }
neuralnet { unroll_len: 4
  layer { name: "text" type: kCharRNN
    char_rnn_conf { path: "text.txt" batchsize: 2 unroll_len: 4 } }
  layer { name: "bytes" type: kOneHot srclayers: "text" onehot_conf { vocab_size: 8 } }
  layer { name: "scores" type: kInnerProduct srclayers: "bytes"
    innerproduct_conf { num_output: 8 } }
  layer { name: "loss" type: kSoftmaxLoss srclayers: ["scores", "text"] }
}
"""
GENERATE = ("-generate", "5", "-prompt", "c", "-temperature", "0")


class RecipeTest(DefaultsTest):
    def test_a_model_needs_no_other_file(self):
        self.write("mean.csv", "1,2,3\n")
        self.write("new.csv", "x,y,z\n3,,0\n0,3,NA\n")
        recipe = data('mean_file: "mean.csv" std_value: 4 missing_value: 0.5')
        self.run_job(recipe)
        wanted = self.predictions("-conf", "job.conf", "-override", recipe, path="new.csv")
        self.assertEqual(self.predictions("-conf", "job.conf", path="new.csv"), wanted)
        for name in "job.conf", "train.csv", "mean.csv":
            (self.folder / name).unlink()
        self.singa("-model", MODEL, "-export", "m.safetensors")
        for model in MODEL, "m.safetensors":
            self.assertEqual(self.predictions("-model", model, path="new.csv"), wanted)

        self.singa("-model", "m.safetensors", "-export", "m.onnx")
        samples = np.array([[3, np.nan, 0], [0, 3, np.nan]], np.float32)
        [found] = onnxruntime.InferenceSession(self.folder / "m.onnx").run(None, {"input": samples})
        rows = [line.split(",")[1:] for line in wanted.splitlines()[1:]]
        np.testing.assert_allclose(found, np.array(rows, float), atol=1e-5)

    def test_a_test_layer_takes_the_scale_of_training(self):
        self.edit_job("batchsize: 16", "batchsize: 16 mean_value: 9 std_value: 4")
        self.add_test_layer()
        tested = self.run_job("test_freq: 60 test_steps: -1")
        predicted = self.run_job("", "-predict", "test.csv", "-output", "out.csv")
        self.edit_job("batchsize: 10", "batchsize: 10 mean_value: 9 std_value: 4")
        written = self.run_job("", "-test")
        self.assertEqual(self.figure("Loss", tested), self.figure("Loss", written))
        self.assertEqual(self.figure("accuracy", predicted), self.figure("accuracy", written))
        self.edit_job("10 mean_value: 9 std_value: 4", "10 std_value: 1")
        self.refuse("", "-test", says=["std_value: 4"])

    def test_contradictions_are_refused(self):
        self.run_job(data("mean_value: 1 missing_value: 0 channel_order: kBGR"))
        for override, says in [
            (data("channel_order: kRGB"), "kBGR"),
            (data("mean_value: 2"), "mean_value: 1"),
            (data("missing_value: 7"), "learns with 0"),
            ('neuralnet { layer { name: "act" type: kSigmoid } }', "kReLU"),
            ('neuralnet { layer { name: "scores" srclayers: "hidden" } }', '"act"'),
            ('neuralnet { layer { name: "act" relu_conf { negative_slope: 0.1 } } }', "slope"),
        ]:
            for flags in ["-resume"], ["-export", "m.onnx"]:
                with self.subTest(override=override, flags=flags):
                    self.refuse(override + " train_steps: 70", *flags, says=[says])

    def test_what_only_shapes_training_may_change(self):
        self.run_job()
        more = """layer { name: "drop" type: kDropout srclayers: "act" }
            layer { name: "scores" srclayers: "drop" }"""
        self.run_job(data("batchsize: 5", more) + "train_steps: 70 seed: 3", "-resume")

    def test_a_model_keeps_its_vocabulary(self):
        self.write("job.conf", TEXT_JOB)
        self.write("text.txt", "cdef" * 20)
        self.run_job()
        self.write("text.txt", "acdef" * 20)
        for flags in ["-conf", "job.conf"], ["-model", MODEL]:
            self.assertEqual(self.singa(*flags, *GENERATE).stdout, "cdefcd")
        self.refuse("train_steps: 70", "-resume", says=['"a"', "vocabulary"])
        self.run_job(f'checkpoint_path: "{MODEL}" train_steps: 0 cluster {{ workspace: "new" }}')
        new = "new/checkpoint/step0.safetensors"
        self.assertEqual(self.singa("-model", new, *GENERATE).stdout, "cdefcd")

    def test_a_vocabulary_grows_in_fine_tuning(self):
        self.write("job.conf", TEXT_JOB.replace("onehot_conf { vocab_size: 8 }", ""))
        self.edit_job(
            'layer { name: "scores"',
            """layer { name: "scores" type: kInnerProduct srclayers: "hidden"
                innerproduct_conf { num_output: -1 } } layer { name: "hidden" """,
        )
        self.write("text.txt", "cdef" * 20)
        self.run_job()
        self.write("text.txt", "abcdef" * 20)
        self.run_job(f'checkpoint_path: "{MODEL}" train_steps: 0 cluster {{ workspace: "new" }}')
        before, after = map(read_tensors, (self.checkpoint(60), self.checkpoint(0, "new")))
        inputs = np.reshape(after["hidden_weight"][1], (8, 6))[:, :4]
        outputs = np.reshape(after["scores_weight"][1], (6, 8))[:4]
        np.testing.assert_array_equal(inputs.ravel(), before["hidden_weight"][1])
        np.testing.assert_array_equal(outputs.ravel(), before["scores_weight"][1])

    def test_fine_tuning_prepares_images_as_the_model_did(self):
        for colour in "red", "blue":
            (self.folder / "photos" / colour).mkdir(parents=True)
            Image.new("RGB", (2, 2), colour).save(self.folder / "photos" / colour / "1.png")
        self.edit_job('kCSVInput store_conf { path: "train.csv"', 'kRecordInput store_conf { path: "photos"')
        self.run_job(data("channel_order: kBGR std_value: 255"))
        wanted = self.predictions("-model", MODEL, path="photos")
        self.run_job(f'checkpoint_path: "{MODEL}" train_steps: 1 cluster {{ workspace: "new" }} disp_freq: 1')
        self.assertEqual(self.reports("train", "new")[0][0]["accuracy"], 1)
        self.run_job(f'checkpoint_path: "{MODEL}" train_steps: 0 cluster {{ workspace: "new" }}')
        self.assertEqual(self.predictions("-model", self.checkpoint(0, "new"), path="photos"), wanted)

    def test_unnamed_jobs_have_a_workspace_each(self):
        (self.folder / "sub").mkdir()
        for name in "job.conf", "other.conf", "sub/job.conf":
            self.write(name, JOB.replace('workspace: "ws"', ""))
            self.singa("-conf", name)
        names = {path.name for path in (self.folder / "workspace").iterdir()}
        self.assertEqual(names, {"job", "other", "sub_job"})

    def test_stored_models_of_each_version_predict_export_and_resume(self):
        for version in "version1_hold_out", "version2", "version2_table":
            with self.subTest(version=version):
                self.setUp()
                shutil.copytree(FORMATS / version, self.folder, dirs_exist_ok=True)
                self.run_job("", "-export", "m.safetensors")
                wanted = np.array([row[1:] for row in self.read_rows("predictions.csv")[1:]], float)
                for flags in ["-conf", "job.conf"], ["-model", "m.safetensors"]:
                    rows = [line.split(",")[1:] for line in self.predictions(*flags).split()[1:]]
                    np.testing.assert_allclose(np.array(rows, float), wanted, atol=1e-5)
                # The loss of an unbroken run by the version that wrote the checkpoint.
                loss = float((self.folder / "last_validation_loss.txt").read_text())
                for steps in 15, 20:
                    self.run_job(f"train_steps: {steps}", "-resume")
                self.assertAlmostEqual(self.reports("validation")[0][-1]["loss"], loss, 4)

    def test_fine_tuning_a_version_1_model_keeps_its_hold_out(self):
        shutil.copytree(FORMATS / "version1_hold_out", self.folder, dirs_exist_ok=True)
        tested = self.figure("Loss", self.run_job("", "-test"))
        tuned = self.run_job('checkpoint_path: "ws/checkpoint/step10.safetensors" train_steps: 1')
        self.assertEqual(self.figure("Loss", tuned), tested)


class TrainingTest(DefaultsTest):
    DUMP = """layer { name: "dump" type: kCSVOutput srclayers: "data" store_conf { path: "seen.csv" } }"""

    def test_sorted_data_is_shuffled_unless_the_job_says(self):
        rows = make_rows(100)
        for table, fields, shuffles in [
            (sorted(rows), "", True),
            (sorted(rows) + sorted(rows), "", True),
            (sorted(rows), "shuffle: false", False),
            (rows, "", False),
            ([("a", i, 0, 0) for i in range(1990)] + [("b", 0, 0, 0)] * 10, "", True),
        ]:
            self.write_rows(table)
            self.run_job("train_steps: 1" + data(fields, self.DUMP))
            seen = [float(row[1]) for row in self.read_rows("seen.csv")]
            self.assertEqual(seen != [row[1] for row in table[:16]], shuffles, fields)

    def test_one_clipping_bound_leaves_the_other_side_open(self):
        for alone, other in ("clip_high: 0.01", "clip_low: -1e9"), ("clip_low: -0.01", "clip_high: 1e9"):
            losses = []
            for bounds in alone, f"{alone} {other}", "":
                self.run_job(f"disp_freq: 59 updater {{ {bounds} }}")
                losses.append(self.metrics()[-1]["loss"])
            self.assertEqual(losses[0], losses[1])
            self.assertNotEqual(losses[0], losses[2])

    def test_paired_inputs_are_shuffled_and_held_out_together(self):
        self.write("x.csv", "".join(f"{i / 50}\n" for i in range(50)))
        self.write("y.csv", "".join(f"{1 - i / 25}\n" for i in range(50)))
        options = "has_label: false batchsize: 10 validation_share: 0.2"
        self.write("job.conf", JOB.partition("neuralnet")[0] + f"""neuralnet {{
            layer {{ name: "x" type: kCSVInput store_conf {{ path: "x.csv" {options} shuffle: true }} }}
            layer {{ name: "y" type: kCSVInput store_conf {{ path: "y.csv" {options} }} }}
            layer {{ name: "fc" type: kInnerProduct srclayers: "x" innerproduct_conf {{ num_output: 1 }} }}
            layer {{ name: "loss" type: kEuclideanLoss srclayers: ["fc", "y"] }} }}""")
        self.run_job("train_steps: 400")
        self.assertLess(self.reports("validation")[0][-1]["loss"], 1e-3)

    def test_paired_inputs_stay_paired_when_columns_move(self):
        self.write("x.csv", "a,b\n" + "".join(f"{i},{i % 7}\n" for i in range(50)))
        self.write("y.csv", "".join(f"{i}\n" for i in range(50)))
        options = "has_label: false batchsize: 10 validation_share: 0.2"
        self.write("job.conf", JOB.partition("neuralnet")[0] + f"""neuralnet {{
            layer {{ name: "x" type: kCSVInput store_conf {{ path: "x.csv" {options} }} }}
            layer {{ name: "y" type: kCSVInput store_conf {{ path: "y.csv" {options} }} }}
            layer {{ name: "fc" type: kInnerProduct srclayers: "x" innerproduct_conf {{ num_output: 1 }} }}
            layer {{ name: "loss" type: kEuclideanLoss srclayers: ["fc", "y"] }} }}""")
        self.run_job()
        wanted = self.figure("Loss", self.run_job("", "-test"))
        self.write("x.csv", "b,a\n" + "".join(f"{i % 7},{i}\n" for i in range(50)))
        self.assertEqual(self.figure("Loss", self.run_job("", "-test")), wanted)

    def test_frozen_running_statistics_stay(self):
        self.run_job(data("", """layer { name: "hidden" srclayers: "norm" }
            layer { name: "norm" type: kBatchNorm srclayers: "data"
              param {} param {} param { name: "mean" lr_scale: 0 } param { name: "variance" } }"""))
        tensors = read_tensors(self.checkpoint(60))
        self.assertEqual(tensors["mean"][1], [0, 0, 0])
        self.assertNotIn(1, tensors["variance"][1])

    def test_fine_tuning_matches_outputs_by_class_name(self):
        self.run_job()
        before = read_tensors(self.checkpoint(60))
        for classes, rows in ("Dca", [None, 0, 2]), ("cZ", [None, 2]):
            self.write_rows(make_rows(100, classes=classes))
            self.run_job(f'checkpoint_path: "{MODEL}" train_steps: 0 cluster {{ workspace: "new" }}')
            after = read_tensors(self.checkpoint(0, "new"))
            for name in "scores_weight", "scores_bias":
                old, new = (np.reshape(t[name][1], t[name][0]) for t in (before, after))
                self.assertEqual(len(new), len(rows))
                for values, row in zip(new, rows, strict=True):
                    equal = [i for i, each in enumerate(old) if np.array_equal(each, values)]
                    self.assertEqual(equal, [] if row is None else [row])
