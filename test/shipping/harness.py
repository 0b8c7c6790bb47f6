"""Runs -predict and -export, and reads what they write with other tools."""

import csv
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from e2e.harness import make_samples
from models.harness import ModelTest
from models.oracle import RATE

TOLERANCE = 1e-4

# Those of test.bin.
LABELS = np.array([label for label, _ in make_samples(23, seed=2)])
IMAGES = np.array([list(x) for _, x in make_samples(23, seed=2)]).reshape(-1, 1, 8, 8)


class Table(NamedTuple):
    header: list
    rows: list
    log: str

    def column(self, name):
        return [row[self.header.index(name)] for row in self.rows]

    def numbers(self):
        """The probabilities or values."""
        texts = ("file", "prediction")
        places = [i for i, n in enumerate(self.header) if n.split("@")[0] not in texts]
        return np.array([[row[i] for i in places] for row in self.rows], np.float32)


class ShippingTest(ModelTest):
    def write_net(self, net, job=""):
        """At its usual rate some nets saturate, and give every sample one output."""
        super().write_net(net, job)
        self.edit_job(f"base_lr: {RATE}", "base_lr: 0.005")

    def predict(self, path, override="", *flags):
        log = self.run_job(override, "-predict", path, "-output", "out.csv", *flags)
        with (self.folder / "out.csv").open(newline="", encoding="utf-8") as file:
            header, *rows = csv.reader(file, strict=True)
        self.assertEqual({len(row) for row in rows}, {len(header)})
        return Table(header, rows, log)

    def export_onnx(self, override=""):
        self.run_job(override, "-export", "model.onnx")
        model = onnx.load(self.folder / "model.onnx")
        onnx.checker.check_model(model, full_check=True)
        return model

    def onnx_session(self):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(self.folder / "model.onnx", options)

    def assert_onnx_as_predict(self, samples, path, override=""):
        """`path` holds `samples`. Returns the model and the table."""
        table, model = self.predict(path, override), self.export_onnx(override)
        wanted = table.numbers().reshape(len(samples), -1)
        session = self.onnx_session()
        [source], [sink] = session.get_inputs(), session.get_outputs()
        self.assertEqual(source.shape, ["batch", *samples.shape[1:]])
        for batch in (1, 3, len(samples)):
            [found] = session.run(None, {"input": samples[-batch:].astype(np.float32)})
            self.assertEqual(["batch", *found.shape[1:]], sink.shape)
            np.testing.assert_allclose(
                found.reshape(batch, -1), wanted[-batch:], rtol=0, atol=TOLERANCE
            )
        return model, table

    def windows(self, steps):
        """Cuts the text to a whole number of samples, and returns them."""
        self.write_text(self.text[: len(self.text) // steps * steps])
        return np.array(self.text).reshape(-1, steps)
