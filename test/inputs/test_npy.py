"""Arrays that NumPy saved."""

import gzip

import numpy as np
from e2e.formats import read_metrics
from numpy.testing import assert_array_equal

from inputs.harness import InputTest

SAMPLES = np.arange(3 * 2 * 4 * 5).reshape(3, 2, 4, 5)


class NpyTest(InputTest):
    def save(self, name, array, version=None):
        with self.path(name).open("wb") as file:
            np.lib.format.write_array(file, np.asanyarray(array), version)
        return name

    def test_every_type_order_and_version(self):
        arrays = [SAMPLES > 50, np.asfortranarray(SAMPLES)]
        for code in ["u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8"]:
            values = {"u": SAMPLES * 2, "i": SAMPLES - 60, "f": SAMPLES / 7 - 3}[
                code[0]
            ]
            arrays += [values.astype(f"<{code}"), values.astype(f">{code}", order="F")]
        names = [self.save(f"{i}.npy", a, (i % 3 + 1, 0)) for i, a in enumerate(arrays)]
        self.path("0.npy").write_bytes(gzip.compress(self.path("0.npy").read_bytes()))
        _, samples = self.convert(names[0], f"path: {names[1:]}")
        assert_array_equal(samples, np.concatenate([a.astype("f4") for a in arrays]))

    def test_fortran_order_in_several_blocks(self):
        array = np.random.default_rng(0).random((70, 200, 160)).astype("f8", order="F")
        assert_array_equal(
            self.convert(self.save("x.npy", array))[1], array.astype("f4")
        )

    def test_labels(self):
        self.save("x.npy", SAMPLES)
        for labels, expected in [
            ([2, 0, 1], [2, 0, 1]),
            ([[2.0], [0.0], [1.0]], [2, 0, 1]),
            ([True, False, True], [1, 0, 1]),
            (np.array(["猫", "big dog", "猫"], ">U9"), ["猫", "big dog", "猫"]),
            ([b"b", b"aa", b"b"], ["b", "aa", "b"]),
        ]:
            self.save("y.npy", labels)
            self.assertEqual(self.convert("x.npy", 'label_path: "y.npy"')[0], expected)

    def test_regression_learns_several_targets(self):
        inputs = np.random.default_rng(0).normal(size=(24, 2))
        self.save("x.npy", inputs)
        self.save("y.npy", np.asfortranarray(inputs @ [[1, -2, 0], [0.5, 0, 1]]))
        self.write_job('path: "x.npy" label_path: "y.npy" label_type: kRealValue')
        self.edit_job("kSoftmaxLoss", "kEuclideanLoss")
        self.run_job("train_steps: 1000")
        self.assertLess(read_metrics(self.workspace)[-1]["loss"], 1e-4)
        flags = ["-conf", "job.conf", "-convert", "x.npy", "-output", "x.bin"]
        self.refuse_flags(*flags, says=["real-valued targets"])

    def test_channels_last(self):
        self.save("x.npy", np.zeros((2, 8, 6, 3), "u1"))
        for fields in "", "shape: [3, 8, 6]":
            self.refuse_input(
                "x.npy", fields, says=["(8, 6, 3)", "transpose(0, 3, 1, 2)"]
            )
        self.assertEqual(
            self.convert("x.npy", "shape: [8, 6, 3]")[1].shape, (2, 8, 6, 3)
        )
        self.assertEqual(self.convert("x.npy", "shape: 144")[1].shape, (2, 144))
        self.save("x.npy", np.zeros((2, 8, 6, 1), "u1"))
        self.assertEqual(self.convert("x.npy")[1].shape, (2, 1, 8, 6))

    def test_bad_samples(self):
        for array, text in [
            (np.array([[1], None], object), "pickled Python objects"),
            (np.zeros(2, [("a", "f4")]), "named fields"),
            (np.zeros(2, "c8"), "type <c8"),
            (["a"], "holds strings"),
            (np.zeros((0, 3)), "shape (0, 3)"),
            (5.0, "shape ()"),
            ([[1, 2], [3, np.nan]], "record 2: value 2 is nan"),
            ([1e39], "record 1: value 1 is 1e+39"),
        ]:
            self.refuse_input(self.save("x.npy", array), says=["x.npy", text])
        whole = self.path(self.save("x.npy", SAMPLES)).read_bytes()
        self.refuse_input("x.npy", "shape: 7", says=["(2, 4, 5)", "needs 7"])
        for content, text in [
            (whole[:-1], "is cut off"),
            (whole[:30], "header is damaged or cut off"),
            (whole * 2, "more data follows"),
            (whole[:6] + b"\4" + whole[7:], "version 4"),
        ]:
            self.path("x.npy").write_bytes(content)
            self.refuse_input("x.npy", says=[text])
        np.savez_compressed(self.path("both.npz"), x=SAMPLES)
        self.refuse_input("both.npz", says=[".npz archive", "unzip it"])

    def test_bad_labels(self):
        self.save("x.npy", SAMPLES)
        for labels, says in [
            ([0, 1], ["y.npy has 2 labels, but x.npy has 3"]),
            ([0, 0.5, 1], ["y.npy, record 2", "kRealValue"]),
            (np.eye(3), ["argmax"]),
            (["a", "", "b"], ["record 2: the class name is empty"]),
        ]:
            self.save("y.npy", labels)
            self.refuse_input("x.npy", 'label_path: "y.npy"', says=says)
