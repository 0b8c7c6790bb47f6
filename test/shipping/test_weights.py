"""Parameters go to other tools, and come from them."""

import shutil
from pathlib import Path

import numpy as np
from e2e.harness import limit_file_size
from google.protobuf import empty_pb2, unknown_fields
from models.harness import contrastive, rbm, records
from models.nets import SEQUENCE
from safetensors.numpy import load_file, save_file

from shipping.harness import ShippingTest

FROM_TORCH = Path(__file__).parent / "from_torch"
NAMES = {"w1", "w2", "b2", "norm_weight", "norm_bias"}
NAMES |= {"norm:running_mean", "norm:running_variance"}


def fields(content, number):
    """Those of a protobuf message."""
    message = empty_pb2.Empty.FromString(content)
    found = unknown_fields.UnknownFieldSet(message)
    return [each.data for each in found if each.field_number == number]


class WeightsTest(ShippingTest):
    def test_safetensors_holds_the_model_and_no_more(self):
        self.run_job()
        self.run_job("", "-export", "model.safetensors")
        saved = load_file(self.checkpoint(24))
        exported = load_file(self.folder / "model.safetensors")
        self.assertEqual(set(exported), NAMES)
        self.assertIn("w1:h", saved)
        for name, values in exported.items():
            np.testing.assert_array_equal(values, saved[name], strict=True)

    def test_ckpt_is_what_singa_03_reads(self):
        self.run_job()
        self.run_job("", "-export", "model.ckpt")
        content = (self.folder / "model.ckpt").read_bytes()
        names = [name.decode() for name in fields(content, 4)]
        self.assertEqual(set(names), {f"0#{name}" for name in NAMES})
        self.assertEqual(fields(content, 3), [24] * len(NAMES))
        saved = load_file(self.checkpoint(24))
        for name, blob in zip(names, fields(content, 5), strict=True):
            self.assertEqual(tuple(fields(blob, 1)), saved[name[2:]].shape)
            self.assertEqual(fields(blob, 2), [saved[name[2:]].tobytes()])

    def test_exports_load_again(self):
        for net in (
            None,
            SEQUENCE,
            (records("train.bin", 4) + rbm("data", 5), contrastive()),
        ):
            if net:
                self.write_net(*net)
            path = "text.txt" if net is SEQUENCE else "test.bin"
            self.run_job()
            wanted = self.predict(path).rows
            for name in ("model.safetensors", "model.ckpt"):
                self.run_job("", "-export", name)
                self.assertEqual(self.predict(path, "", "-model", name).rows, wanted)
                again = f'checkpoint_path: "{name}" cluster {{ workspace: "new" }}'
                log = self.run_job(again + " train_steps: 1")
                self.assertNotRegex(log, "initialising|no place")

    def test_a_model_of_another_job_is_not_exported(self):
        self.run_job()
        self.edit_job("num_filters: 4", "num_filters: 5")
        for name in ("model.onnx", "model.safetensors", "model.ckpt"):
            self.refuse("", "-export", name, says=["w1", "(5, 9)", "(4, 9)"])

    def test_a_full_disk_leaves_the_earlier_file(self):
        self.run_job()
        for name in ("model.onnx", "model.safetensors", "model.ckpt"):
            (self.folder / name).write_text("earlier")
            before = self.snapshot()
            limit = limit_file_size(300)
            log = self.run_job("", "-export", name, status=1, preexec_fn=limit)
            self.assertIn("file size limit", log)
            self.assertEqual(self.snapshot(), before)

    def test_weights_from_pytorch_give_its_outputs(self):
        shutil.copytree(FROM_TORCH, self.folder, dirs_exist_ok=True)
        weights = load_file(self.folder / "weights.safetensors")
        self.assertEqual(weights["bn1.num_batches_tracked"].dtype, np.int64)
        samples = np.loadtxt(self.folder / "samples.csv", delimiter=",")
        wanted = np.loadtxt(self.folder / "outputs.csv", delimiter=",")
        _, table = self.assert_onnx_as_predict(
            samples.reshape(-1, 2, 4, 5), "samples.csv"
        )
        np.testing.assert_allclose(table.numbers(), wanted, rtol=0, atol=1e-5)

        self.write_csv("absent", [[0, *sample] for sample in samples])
        self.assertNotRegex(self.run_job(), "initialising|no place")

        # As TensorFlow stores filters, it has as many values in another order.
        weights["conv1.weight"] = weights["conv1.weight"].transpose(0, 2, 3, 1).copy()
        save_file(weights, self.folder / "other.safetensors")
        flags = ["-test", "-model", "other.safetensors"]
        self.refuse("", *flags, says=["conv1.weight", "(3, 3, 2, 2)"])
