"""Jobs that could run, but would not learn what was meant."""

from e2e.harness import JOB, SingaTest

REGRESSION = """\
train_steps: 2
updater { type: kSGD learning_rate { type: kFixed base_lr: 0.01 } }
cluster { workspace: "ws" }
neuralnet {
  layer { name: "x" type: kCSVInput
    store_conf { path: "x.csv" has_label: false shape: 2 batchsize: 2 } }
  layer { name: "y" type: kCSVInput
    store_conf { path: "y.csv" has_label: false shape: 1 batchsize: 2 } }
  layer { name: "fc" type: kInnerProduct srclayers: "x"
    innerproduct_conf { num_output: 1 } }
  layer { name: "loss" type: kEuclideanLoss srclayers: ["fc", "y"] }
}
"""


class LikelyMistakesTest(SingaTest):
    def write(self, name, text):
        (self.folder / name).write_text(text)

    def write_regression(self):
        self.write("job.conf", REGRESSION)
        self.write("x.csv", "1,2\n3,4\n5,6\n")
        self.write("y.csv", "0.5\n1.5\n2.5\n")

    def assert_one_warning(self, text):
        log = self.run_job("", "-check")
        self.assertEqual(log.count("warning:"), 1, log)
        self.assertIn(text, log)

    def test_sound_jobs_get_no_warning(self):
        self.assertNotIn("warning:", self.run_job("", "-check"))
        self.write_regression()
        self.assertNotIn("warning:", self.run_job())

    def test_inputs_that_do_not_stay_paired(self):
        for field, says in [
            ("shuffle: true", 'shuffle is true, but that of "x" is false'),
            ("random_skip: 2", 'random_skip is 2, but that of "x" is 0'),
            ('path: "y.csv"', 'samples is 6, but that of "x" is 3'),
        ]:
            self.write_regression()
            self.edit_job("shape: 1", f"shape: 1 {field}")
            self.edit_job("shape: 2", "shape: 2 shuffle: false")
            self.refuse("", says=[f"{says}, so their samples would not stay paired"])

    def test_swapped_prediction_and_target(self):
        self.write_regression()
        self.edit_job('["fc", "y"]', '["y", "fc"]')
        self.refuse("", says=["job.conf:11", "prediction comes first"])

    def test_regression_from_one_file(self):
        self.write_regression()
        self.edit_job('["fc", "y"]', '["fc", "x"]')
        self.refuse("", says=["job.conf:11", "label_type: kRealValue"])
        self.edit_job("has_label: false shape: 2", "shape: 2")
        self.write("x.csv", "0.5,1,2\n")
        self.assertIn('targets "value1"', self.run_job())

    def test_a_header_that_puts_the_label_last(self):
        self.write_regression()
        self.edit_job("has_label: false shape: 2", "shape: 2")
        for text in ("a,b,Class\n1,2,0\n", "a;b;Class\n1;2;0\n"):
            self.write("x.csv", text)
            self.refuse("", says=["x.csv, line 1", 'later column "Class"', '"a"'])
        self.write("x.csv", "label,b,class\n" + "1,2,0\n" * 3)
        self.run_job()

    def test_doubtful_nets(self):
        loss = 'layer { name: "loss" type: kSoftmaxLoss srclayers: ["fc"'
        softmax = 'layer { name: "p" type: kSoftmax srclayers: "fc" } '
        for old, new, says in [
            ('srclayers: "drop"', 'srclayers: "relu"', '"drop": no layer reads it'),
            (loss, softmax + loss.replace("fc", "p"), "applies softmax itself"),
            ("test_freq: 4", "", "test_steps has no effect"),
            ("validate_freq: 7", "", "validate_steps has no effect"),
            ('"ws"', '"~/ws"', "~ is not expanded"),
        ]:
            with self.subTest(says=says):
                self.write("job.conf", JOB.replace(old, new))
                self.assert_one_warning(says)

    def test_batch_norm_over_one_value(self):
        self.edit_job("batchsize: 8", "batchsize: 1")
        self.assertNotIn("warning:", self.run_job("", "-check"))
        self.edit_job("kernel: 3", "kernel: 6")
        self.refuse("", says=["one value per channel", "batchsize"])

    def test_habits_from_other_tools(self):
        self.assertEqual(self.singa("-h").stdout, self.singa("-help").stdout)
        for old, new, says in [
            ("train.bin", "~/train.bin", "~ is not expanded"),
            ("mean_value: 128", "mean_value: [1, 2]", "mean_file"),
            ("std_value: 64", "std_value: [1, 2]", "std_file"),
        ]:
            self.write("job.conf", JOB.replace(old, new))
            self.refuse("", says=[says])
