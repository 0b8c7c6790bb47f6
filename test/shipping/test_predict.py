"""-predict: its table, the inputs that it takes, and what it refuses."""

import gzip
import os
import re
import shutil
import signal
import struct
from pathlib import Path
from unittest import mock

import numpy as np
from api.harness import ApiTest
from e2e.formats import write_kvfile
from e2e.harness import FOREVER, JOB, limit_file_size, wait_until
from layouts.harness import layers
from models.harness import (
    VOCABULARY,
    csv_input,
    dense,
    embedding,
    gru,
    layer,
    output,
    records,
    text_input,
    text_loss,
)
from models.stores import read_kvfile, write_lmdb
from PIL import Image

from shipping.harness import IMAGES, LABELS, ShippingTest

PIXELS = IMAGES.reshape(len(IMAGES), -1).astype(np.uint8)
PREDICT = ("-predict", "test.bin", "-output", "out.csv")
LOGITS = records("train.bin", 4) + dense("fc", "data", 3)
CLASSIFIER = LOGITS + layer("loss", "kSoftmaxLoss", "fc data")


def logged(name, log):
    return float(re.search(rf"{name} = ([^\s,]+)", log)[1])


def table_input(options):
    conf = f'store_conf {{ path: "data.csv" batchsize: 4 {options} }}'
    return layer("data", "kCSVInput", "", conf)


def program(variable):
    return mock.patch("e2e.harness.SINGA", Path(os.environ[variable]).resolve())


class TableTest(ShippingTest):
    def test_predictions_agree_with_a_test(self):
        self.run_job()
        tested = self.run_job("test_steps: -1", "-test")
        table = self.predict("test.bin")
        self.assertEqual(table.header, ["prediction", "0", "1", "2"])
        found = table.numbers()
        best = np.array(table.column("prediction"), int)
        np.testing.assert_array_equal(best, found.argmax(axis=1))
        accuracy = logged("accuracy", tested)
        self.assertAlmostEqual(np.mean(best == LABELS), accuracy, 5)
        self.assertEqual(logged("accuracy", table.log), accuracy)
        loss = -np.log(found[range(len(LABELS)), LABELS]).mean()
        self.assertAlmostEqual(loss, logged("Loss", tested), 5)

    def test_fusion_groups_predict_as_the_reference_kernels(self):
        pixels = np.random.default_rng(0).integers(256, size=(45, 48 * 48), dtype=np.uint8)
        write_kvfile(self.folder / "large.bin", [(i % 3, bytes(x)) for i, x in enumerate(pixels)])
        net = records("large.bin", 32).replace("[1, 8, 8]", "[1, 48, 48]")
        net += layer("conv", "kConvolution", "data", "convolution_conf { num_filters: 8 }")
        net += layer("pool", "kPooling", "conv", "pooling_conf { kernel: 4 stride: 4 }")
        self.write_net(net + dense("fc", "pool", 3) + layer("loss", "kSoftmaxLoss", "fc data"))
        self.run_job("train_steps: 1")
        found = self.predict("large.bin").numbers()
        wanted = self.predict("large.bin", "cpu_kernels: kReference").numbers()
        self.assertGreater(wanted.std(axis=0).max(), 1e-3)
        np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-5)

    def test_floats_come_back_exactly(self):
        net = records("train.bin", 4) + dense("fc", "data", 64)
        net += layer("loss", "kEuclideanLoss", "fc data")
        self.write_net(net + output("kRecordOutput", "fc", "fc.bin", "include: kTest"))
        self.use_copies_in_tests()
        self.run_job()
        self.run_job("", "-test")
        wanted = [value[-256:] for _, value in read_kvfile(self.folder / "fc.bin")]
        table = self.predict("train.bin")
        self.assertEqual([row.tobytes() for row in table.numbers()], wanted)
        self.assertEqual(table.header, [f"value{i + 1}" for i in range(64)])
        self.assertNotIn("error =", table.log)

    def test_class_names_stay_text(self):
        names = ["=1+1", "@SUM(A1)", "-cmd", "+1", "-2.5", 'a,"b"', "x;y", "größe"]
        shown = ["'=1+1", "'@SUM(A1)", "'-cmd", *names[3:]]
        listed = " ".join(f"class_name: {name!r}" for name in names)
        rows = [
            ['"' + name.replace('"', '""') + '"', *row]
            for name, row in zip(names, np.eye(8) * 9, strict=True)
        ]
        self.write_csv("data", rows)
        self.write_net(
            table_input(listed)
            + dense("fc", "data", -1)
            + layer("loss", "kSoftmaxLoss", "fc data")
        )
        self.run_job("train_steps: 200 disp_freq: 0")
        table = self.predict("data.csv")
        self.assertEqual(table.header, ["prediction", *shown])
        self.assertEqual(table.column("prediction"), shown)
        self.assertEqual(logged("accuracy", table.log), 1)

    def test_values_have_the_names_and_units_of_the_targets(self):
        samples = IMAGES[:, 0, 0, :2] * [1, 0.01]
        targets = samples @ [[30, 0], [0, -1]] + [5000, 2]
        rows = np.hstack([samples, targets])
        self.write_csv("data", [["a", "b", "price", "=age"], *rows])
        inputs = table_input('label_column: ["price", "=age"] standardize: true')
        self.write_net(
            inputs
            + dense("fc", "data", -1)
            + layer("loss", "kEuclideanLoss", "fc data")
        )
        self.run_job("train_steps: 1000 disp_freq: 0")
        (self.folder / "data.csv").rename(self.folder / "labelled.csv")
        table = self.predict("labelled.csv")
        self.assertEqual(table.header, ["price", "'=age"])
        errors = np.abs(table.numbers() - targets)
        np.testing.assert_array_less(errors.max(axis=0), 0.1 * targets.std(axis=0))
        for name, wanted in (
            ("absolute", errors.mean()),
            ("squared", np.sqrt(np.mean(errors**2))),
        ):
            self.assertAlmostEqual(logged(f"{name} error", table.log) / wanted, 1, 3)

        # The columns go by name, and an export holds all that is needed.
        self.write_csv("new", [["b", "a"], *samples[:, ::-1]])
        self.run_job("", "-export", "model.safetensors")
        again = self.predict("new.csv", "", "-model", "model.safetensors")
        self.assertEqual(again.rows, table.rows)
        self.assertNotIn("error =", again.log)
        self.export_onnx()
        [found] = self.onnx_session().run(None, {"input": samples.astype(np.float32)})
        np.testing.assert_allclose(found, table.numbers(), rtol=1e-5)

    def test_a_text_has_a_row_for_each_byte(self):
        self.write_text(self.text[:149])
        net = "unroll_len: 4" + text_input(1, 4) + embedding("table", "data", 5)
        for carry in ("false", "true"):
            self.write_net(
                f"carry_state: {carry} {net}"
                + gru("cell", "table", 6)
                + text_loss("cell")
            )
            self.use_copies_in_tests()
            self.run_job()
            table = self.predict("text.txt")
            self.assertEqual(table.header, ["prediction", *VOCABULARY[:-1], "\\n"])
            self.assertEqual(len(table.rows), 149)
            tested = self.run_job("", "-test")
            self.assertEqual(logged("accuracy", table.log), logged("accuracy", tested))
            loss = -np.log(table.numbers()[range(148), self.text[1:]]).mean()
            self.assertAlmostEqual(loss, logged("Loss", tested), 4)

        (self.folder / "other.txt").write_text("ab\nz")
        flags = ["-predict", "other.txt", "-output", "out.csv"]
        self.refuse("", *flags, says=["other.txt, line 2", '"z"'])

    def test_a_gpu_gives_the_same(self):
        self.run_job()
        wanted = self.predict("test.bin")
        with program("SIMULATED_SINGA"):
            found = self.predict("test.bin", "gpu: 1")
        self.assertRegex(found.log, "(?i)on .*gpu")
        np.testing.assert_allclose(found.numbers(), wanted.numbers(), atol=1e-5)
        # Exporting needs none.
        self.export_onnx("gpu: 99")


class InputTest(ShippingTest):
    def test_every_format_gives_the_same_rows_without_the_jobs_data(self):
        self.run_job()
        wanted = self.predict("test.bin")
        (self.folder / "train.bin").unlink()
        (self.folder / "test.bin").rename(self.folder / "moved.bin")
        self.write_csv("labelled", np.column_stack([LABELS, PIXELS]))
        self.write_csv("bare", PIXELS)
        idx = struct.pack(">4I", 0x803, *IMAGES[:, 0].shape) + PIXELS.tobytes()
        (self.folder / "idx.gz").write_bytes(gzip.compress(idx))
        samples = [(int(y), x.tobytes()) for y, x in zip(LABELS, PIXELS, strict=True)]
        write_lmdb(self.folder / "lmdb", [1, 8, 8], samples)
        np.save(self.folder / "array.npy", IMAGES.astype(np.float32))
        frames = "\n".join(" ".join(map(str, row)) for row in PIXELS)
        (self.folder / "frames.ark").write_text(f"first  [\n{frames} ]\n")
        labelled = ["moved.bin", "labelled.csv", "lmdb"]
        for path in [*labelled, "bare.csv", "idx.gz", "array.npy", "frames.ark"]:
            with self.subTest(path=path):
                table = self.predict(path)
                self.assertEqual(table.rows, wanted.rows)
                self.assertEqual("accuracy" in table.log, path in labelled)

        # The job may say where a file's labels are.
        labels = struct.pack(">2I", 0x801, len(LABELS)) + bytes(LABELS.tolist())
        (self.folder / "labels").write_bytes(labels)
        self.edit_job(
            '"kvfile" path: "test.bin"', '"idx" path: "idx.gz" label_path: "labels"'
        )
        log = self.predict("idx.gz").log
        self.assertEqual(logged("accuracy", log), logged("accuracy", wanted.log))

    def test_rows_keep_their_order_whatever_the_job_does_in_training(self):
        self.run_job()
        wanted = self.predict("test.bin").numbers()
        start = JOB.index('  layer { name: "data" type: kRecordInput include: [')
        self.edit_job(JOB[start : JOB.index('  layer { name: "crop"')], "")
        self.edit_job("shuffle: true", "shuffle: true random_skip: 9")
        table = self.predict("test.bin")
        self.assertIn("of the training net", table.log)
        np.testing.assert_allclose(table.numbers(), wanted, atol=1e-6)

    def test_images_are_named(self):
        classes = ["dark", "dim", "light"]
        paths = [f"photos/{classes[y]}/{i:02} a,b.png" for i, y in enumerate(LABELS)]
        for path, image in zip(paths, PIXELS, strict=True):
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image.reshape(8, 8)).save(self.folder / path)
        self.edit_job('"kvfile" path: "train.bin"', '"images" path: "photos"')
        self.run_job()
        wanted = dict(zip(paths, self.predict("test.bin").rows, strict=True))
        table = self.predict("photos")
        self.assertEqual(table.header, ["file", "prediction", *classes])
        self.assertEqual(table.rows, [[path, *wanted[path]] for path in sorted(paths)])
        correct = [Path(row[0]).parent.name == row[1] for row in table.rows]
        self.assertAlmostEqual(logged("accuracy", table.log), np.mean(correct), 5)
        self.assertNotIn("accuracy", self.predict("photos/dim").log)

        shutil.copy(self.folder / paths[0], self.folder / "=2+2.png")
        self.assertEqual(
            self.predict("=2+2.png").rows, [["'=2+2.png", *wanted[paths[0]]]]
        )
        self.refuse("", "-predict", "photos", "-output", paths[1], says=["an image"])

    def test_labels_that_the_model_lacks_do_not_stop_it(self):
        self.write_csv("data", [["yes", 1, 2], ["no", 2, 1]])
        self.write_net(
            table_input("")
            + dense("fc", "data", -1)
            + layer("loss", "kSoftmaxLoss", "fc data")
        )
        self.run_job()
        wanted = self.predict("data.csv").rows
        for label in ("?", ""):
            self.write_csv("new", [[label, 1, 2], ["no", 2, 1]])
            table = self.predict("new.csv")
            self.assertEqual(table.rows, wanted)
            self.assertNotIn("accuracy", table.log)

    def test_columns_go_by_name_whatever_else_the_file_has(self):
        self.write_csv("data", [["a", "b", "kind"], [1, 2, 0], [2, 1, 1]])
        self.write_net(
            table_input('label_column: "kind"')
            + dense("fc", "data", -1)
            + layer("loss", "kSoftmaxLoss", "fc data")
        )
        self.run_job()
        wanted = self.predict("data.csv").rows
        for rows in (
            [["id", "b", "a", "kind"], [7, 2, 1, ""], [8, 1, 2, ""]],
            [["id", "a", "b"], [0, 1, 2], [1, 2, 1]],
            [["", "a", "b"], [0, 1, 2], [1, 2, 1]],
            [["a", "b", "kind"], [1, 2, 0], [2, 1, 9]],
        ):
            self.write_csv("new", rows)
            table = self.predict("new.csv")
            ids = [[str(row[0])] if rows[0][0] == "id" else [] for row in rows[1:]]
            self.assertEqual(table.rows, [own + row for own, row in zip(ids, wanted, strict=True)], rows)
            self.assertNotIn("accuracy", table.log)
        self.write_csv("new", [["x", "y", "z"], [1, 2, 0]])
        self.refuse("", "-predict", "new.csv", "-output", "out.csv", says=['"a"'])

    def test_bad_input_leaves_the_earlier_output(self):
        self.run_job()
        self.predict("test.bin")
        self.write_csv("short", PIXELS[:, :9])
        self.write_csv("word", [*PIXELS, ["7"] * 40 + ["oops"] + ["7"] * 23])
        (self.folder / "empty.csv").touch()
        for path, says in {
            "short.csv": ["short.csv", "64"],
            "word.csv": ["word.csv, line 24", "oops"],
            "empty.csv": ["empty.csv"],
            "absent.csv": ["absent.csv"],
        }.items():
            self.refuse("", "-predict", path, "-output", "out.csv", says=says)

    def test_an_index_out_of_range_is_named(self):
        self.write_csv("data", [[0, 1], [1, 4]])
        net = csv_input("data", 2, 1) + embedding("fc", "data", 2, size=5)
        self.write_net(net + layer("loss", "kSoftmaxLoss", "fc data"))
        self.run_job()
        self.write_csv("new", [[0, 1], [0, 5]])
        flags = ["-predict", "new.csv", "-output", "out.csv"]
        self.refuse("", *flags, says=["new.csv, sample 2", "0 to 4"])


class NetTest(ShippingTest):
    def test_any_way_to_end_a_classifier_gives_its_probabilities(self):
        self.write_net(CLASSIFIER)
        self.run_job()
        wanted = self.predict("test.bin")
        softmax = layer("p", "kSoftmax", "fc", "include: kTest")
        for ending in (
            "",
            softmax,
            softmax
            + layer("hits", "kAccuracy", "p data", "include: kTest")
            + layer("best", "kArgSort", "fc", "include: kTest"),
            # The test net lacks this layer's source, so the training net serves.
            layer("copy", "kSplit", "loss"),
            layer("best", "kArgSort", "fc", "include: kTest")
            + output("kCSVOutput", "best", "best.csv", "include: kTest"),
        ):
            self.write_net(
                LOGITS
                + layer("loss", "kSoftmaxLoss", "fc data", "include: kTrain")
                + ending
            )
            self.assertEqual(self.predict("test.bin")[:2], wanted[:2])
        self.assertFalse((self.folder / "best.csv").exists())

    def test_a_slice_keeps_its_range_when_the_other_reader_is_left_out(self):
        cut = layer(
            "cut", "kSlice", "data", "slice_conf { slice_dim: 2 num_slices: 2 }"
        )
        net = records("train.bin", 4) + cut + layer("top", "kSplit", "cut")
        self.write_net(
            net + dense("fc", "cut", 32) + layer("loss", "kEuclideanLoss", "fc top")
        )
        self.run_job()
        _, table = self.assert_onnx_as_predict(IMAGES, "test.bin")
        errors = table.numbers() - PIXELS[:, :32] / 255
        tested = self.run_job(
            layers('name: "data" store_conf { path: "test.bin" }'), "-test"
        )
        self.assertAlmostEqual(
            (errors**2).sum(axis=1).mean(), logged("Loss", tested), 4
        )

    def test_photos_follow_the_stated_channel_order_of_an_lmdb(self):
        pixels = np.array([10, 120, 250], np.uint8)
        write_lmdb(self.folder / "lmdb", [3, 1, 1], [(0, pixels.tobytes())])
        Image.fromarray(pixels[::-1].reshape(1, 1, 3).copy()).save(self.folder / "photo.png")
        net = layer("data", "kLMDBData", "", 'lmdbdata_conf { path: "lmdb" batchsize: 1 }')
        net += layer("rgb", "kRGBImage", "data", "rgbimage_conf { scale: 0.004 }")
        self.write_net(net + dense("fc", "rgb", 3) + layer("loss", "kSoftmaxLoss", "fc data"))
        self.run_job()
        self.refuse("", "-predict", "photo.png", "-output", "out.csv", says=["channel_order"])
        stated = 'neuralnet { layer { name: "data" lmdbdata_conf { channel_order: kBGR } } }'
        photo = self.predict("photo.png", stated).rows[0][1:]
        self.assertEqual(photo, self.predict("lmdb").rows[0])

    def test_two_outputs_are_refused_with_a_way_out(self):
        second = dense("back", "fc", 64) + layer("error", "kEuclideanLoss", "back data")
        self.write_net(CLASSIFIER + second)
        self.use_copies_in_tests()
        self.run_job()
        for flags in PREDICT, ("-export", "model.onnx"):
            self.refuse("", *flags, says=["job.conf:", '"loss"', '"error"'])
        remedy = re.search("-override '(.*)'", self.run_job("", *PREDICT, status=2))[1]
        self.assertEqual(len(self.predict("test.bin", remedy).header), 4)
        # Parameters alone need no output.
        self.run_job("", "-export", "model.safetensors")
        self.run_job("", "-test", "-model", "model.safetensors")

    def test_an_output_must_follow_from_one_sample(self):
        self.write_csv("more", np.resize(PIXELS, (37, 64)))  # A row for each of train.bin.
        noise = "dummy_conf { input: true shape: [4, 64] }"
        halves = "slice_conf { num_slices: 2 }"
        for name, text, says in (
            ("more", csv_input("more", 4, 64, labels=False), "one input"),
            ("label", layer("label", "kLabel", "data"), "labels"),
            ("noise", layer("noise", "kDummy", "", noise), "kDummy"),
            (
                "both",
                layer("cut", "kSlice", "data", halves)
                + layer("both", "kConcate", "cut cut"),
                "batch",
            ),
        ):
            net = (
                LOGITS + text + dense("side", name, 3) + layer("sum", "kAdd", "fc side")
            )
            self.write_net(net + layer("loss", "kSoftmaxLoss", "sum data"))
            self.run_job()
            self.refuse("", *PREDICT, says=["job.conf:", "layer", says])


class UserTest(ShippingTest, ApiTest):
    def test_a_users_layer_runs_but_is_not_exported_to_onnx(self):
        self.enterContext(program("USERS_SINGA"))
        self.use("hidden")
        self.run_job()
        tested = self.run_job("", "-test")
        table = self.predict("test.bin")
        self.assertEqual(logged("accuracy", table.log), logged("accuracy", tested))
        self.refuse(
            "", "-export", "model.onnx", says=['"hidden"', '"dense"', ".safetensors"]
        )
        self.run_job("", "-export", "model.safetensors")

        self.use("loss")
        self.refuse("", *PREDICT, says=['"loss"', "kCSVOutput", '"fc"'])
        named = (
            "neuralnet {" + output("kCSVOutput", "fc", "fc.csv", "include: kTest") + "}"
        )
        scores = self.predict("test.bin", named).numbers()
        np.testing.assert_array_equal(
            scores.argmax(axis=1), table.numbers().argmax(axis=1)
        )


class FilesTest(ShippingTest):
    def test_flags_that_do_not_fit(self):
        for flags, says in (
            (PREDICT[:2], ["-output"]),
            (PREDICT[2:], ["-predict"]),
            ((*PREDICT, "-test"), ["leave out -test"]),
            ((*PREDICT, "-export", "a.onnx"), ["leave out -export"]),
            (("-export", "a.onnx", "-output", "b"), ["leave out -output"]),
            (("-export", "model.pt"), ["model.pt", ".onnx", ".safetensors", ".ckpt"]),
            (("-export=",), ["empty"]),
            (PREDICT, ["no trained model", "-model"]),
        ):
            self.refuse("", *flags, says=says)

    def test_nothing_of_the_job_is_overwritten(self):
        self.run_job()
        self.run_job("", "-export", "model.ckpt")
        shutil.copy(self.folder / "test.bin", self.folder / "new.bin")
        shutil.copy(self.checkpoint(24), self.folder / "best.safetensors")
        (self.folder / "link.csv").symlink_to("new.bin")
        for path, says in {
            "new.bin": "the input",
            "link.csv": "the input",
            "./train.bin": 'layer "data"',
            "job.conf": "the job file",
            "ws/metrics.jsonl": "metrics",
            "ws/checkpoint/step24.safetensors": "checkpoint",
            "ws/report.html": "the report",
            "ws": "directory",
            "absent/out.csv": "no folder absent",
        }.items():
            self.refuse("", "-predict", "new.bin", "-output", path, says=[path, says])
        self.refuse("", "-export", "best.safetensors", says=["a checkpoint"])
        self.refuse(
            "", "-export", "ws/checkpoint/step99.safetensors", says=["checkpoint"]
        )
        self.refuse(
            "", "-export", "model.ckpt", "-model", "model.ckpt", says=["the model"]
        )

    def test_predict_and_export_work_beside_a_running_job(self):
        job = self.start_job(
            f"{FOREVER} disp_freq: 0 test_freq: 0 validate_freq: 0 checkpoint_freq: 2000 threads: 1"
        )
        self.wait_for(job, "checkpoint to")
        self.assertEqual(len(self.predict("test.bin").rows), len(LABELS))
        self.export_onnx()
        self.assertIsNone(job.poll())

    def test_a_failure_leaves_no_file(self):
        self.write_net(CLASSIFIER.replace("std_value: 255", "std_value: 1"))
        self.run_job("train_steps: 1")
        self.write_csv("huge", [[1] * 64, [3e38] * 64])
        before = self.snapshot()
        log = self.run_job("", *PREDICT, status=1, preexec_fn=limit_file_size(100))
        self.assertIn("file size limit", log)
        log = self.run_job("", "-predict", "huge.csv", "-output", "out.csv", status=1)
        self.assertIn("sample 2 is not finite", log)
        self.assertEqual(self.snapshot(), before)

    def test_an_interrupt_leaves_no_file(self):
        # It would take minutes, so it cannot end before the signal comes.
        grow = layer(
            "grow",
            "kImagePreprocess",
            "data",
            "rgbimage_conf { cropsize: 500 pad: 246 }",
        )
        pool = layer(
            "pool", "kPooling", "grow", "pooling_conf { kernel: 400 stride: 20 }"
        )
        net = records("train.bin", 1) + grow + pool + dense("fc", "pool", 3)
        self.write_net(net + layer("loss", "kSoftmaxLoss", "fc data"))
        self.run_job("train_steps: 1")
        write_kvfile(self.folder / "test.bin", [(0, bytes(64))] * 20000)
        before = self.snapshot()
        job = self.start_job("", *PREDICT)
        draft = self.folder / ".out.csv.part"
        wait_until(lambda: draft.exists() or job.poll() is not None, draft)
        job.send_signal(signal.SIGINT)
        self.assertEqual(job.wait(), 128 + signal.SIGINT)
        self.assertEqual(self.snapshot(), before)
