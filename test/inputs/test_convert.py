"""-convert and -mean."""

import numpy as np
from e2e.harness import limit_file_size, make_samples
from numpy.testing import assert_allclose, assert_array_equal

from inputs.harness import InputTest, read_kvfile


class ConvertTest(InputTest):
    def setUp(self):
        super().setUp()
        self.path("t.csv").write_text("label,a,b\n2,1,2.5\n1,3,4\n0,8,1\n")
        np.save(self.path("x.npy"), np.eye(3))
        np.save(self.path("y.npy"), ["dog", "cat", "ant"])

    def convert_named(self):
        return self.convert("x.npy", 'label_path: "y.npy"')

    def test_classes_keep_their_names_until_other_data_replaces_them(self):
        self.assertEqual(self.convert_named()[0], ["dog", "cat", "ant"])
        labels, samples = self.convert("t.csv", "shape: 2")
        self.assertEqual(labels, [2, 1, 0])
        assert_array_equal(samples, [[1, 2.5], [3, 4], [8, 1]])

    def test_a_class_list_that_does_not_fit(self):
        self.convert_named()
        for text, says in (
            ("ant\ncat\n", "label 2 has no name"),
            ("a\n\nb\nc", "line 3"),
        ):
            self.path("out.bin.classes").write_text(text)
            self.refuse_input("out.bin", says=["out.bin.classes", says])

    def test_the_mean_of_a_job_serves_mean_file(self):
        self.run_job("", "-mean", "mean.bin")
        pixels = np.array([list(sample) for _, sample in make_samples(37, seed=1)])
        mean = read_kvfile(self.path("mean.bin"))[1]
        assert_allclose(mean, pixels.mean(axis=0).reshape(1, 1, 8, 8), rtol=1e-7)

        np.save(
            self.path("centred.npy"), pixels.astype("f4").reshape(-1, 1, 8, 8) - mean
        )
        np.save(self.path("labels.npy"), np.arange(37) % 3)
        expected = self.train('path: "centred.npy" label_path: "labels.npy"')
        data = 'path: "train.bin" shape: [1, 8, 8]'
        self.assertEqual(self.train(f'{data} mean_file: "mean.bin"'), expected)

    def test_a_mean_serves_a_table(self):
        self.singa("-convert", "t.csv", "-override", "shape: 2", "-mean", "mean.bin")
        self.path("mean.csv").write_text("4,2.5\n")
        results = []
        for mean in "mean.bin", "mean.csv":
            self.write_job(f'path: "t.csv" shape: 2 mean_file: "{mean}"')
            self.edit_job("kRecordInput", "kCSVInput")
            self.run_job()
            results.append(self.metrics())
        self.assertEqual(*results)

    def test_nothing_else_is_overwritten(self):
        self.path("link.bin").symlink_to("train.bin")
        for flags, says in {
            "-output ./train.bin": "overwrite the input",
            "-output link.bin": "overwrite the input",
            "-mean train.bin": "overwrite the input",
            "-output job.conf": "another kind",
            "-mean test.bin": "another kind",
            "-output a.bin -mean ./a.bin": "which -output writes",
            "-output absent/a.bin": "no folder absent",
            "-output .": "directory",
            "-output a.csv": "plain kvfile",
            "-output=": "is empty",
            "-output a.bin -resume": "leave out -resume",
            "": "needs -output",
        }.items():
            with self.subTest(flags):
                self.refuse_flags("-convert", "train.bin", *flags.split(), says=[says])
        self.refuse_flags("-mean", "m.bin", says=["-convert INPUT"])

    def test_a_full_disk_leaves_the_earlier_files(self):
        self.convert_named()
        before = self.snapshot()
        flags = [
            "-conf",
            "job.conf",
            "-convert",
            "train.bin",
            "-output",
            "out.bin",
            "-mean",
            "m.bin",
        ]
        log = self.singa(*flags, status=1, preexec_fn=limit_file_size(1000)).stderr
        self.assertIn("out.bin", log)
        self.assertEqual(self.snapshot(), before)
