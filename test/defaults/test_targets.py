"""Real-valued targets stay in the net's reach, and under their own names."""

import numpy as np

from defaults.harness import DefaultsTest, data, make_rows

MODEL = "ws/checkpoint/step60.safetensors"
REAL = "label_type: kRealValue standardize: true"


def loss_behind(activation, targets="data"):
    return f"""layer {{ name: "last" type: {activation} srclayers: "scores" }}
        layer {{ name: "loss" type: kEuclideanLoss srclayers: ["last", "{targets}"] }}"""


class TargetsTest(DefaultsTest):
    def predicted(self):
        lines = self.predictions("-conf", "job.conf").split()[1:]
        return np.array([line.split(",") for line in lines], float)

    def train(self, override):
        """Trains, and returns the predictions for the training data."""
        self.run_job(override)
        return np.array(self.predictions("-model", MODEL).split()[1:], float)

    def test_targets_behind_a_sigmoid_keep_their_units(self):
        rows = [(int(row[0] == "a"), *row[1:]) for row in make_rows(100)]
        self.write_rows(rows)
        self.write("y.csv", "".join(f"{row[0]}\n" for row in rows))
        paired = """layer { name: "scores" innerproduct_conf { num_output: 1 } }
            layer { name: "y" type: kCSVInput store_conf {
                path: "y.csv" has_label: false standardize: true batchsize: 16 } }"""
        for more in loss_behind("kSigmoid"), paired + loss_behind("kSigmoid", "y"):
            values = self.train(data(REAL, more))
            self.assertLess(values.min(), 0.1)
            self.assertTrue(0.9 < values.max() <= 1)

    def test_large_targets_are_reached_or_refused(self):
        rows = [(1000 + 100 * row[1], *row[1:]) for row in make_rows(100)]
        self.write_rows(rows)
        self.refuse(data(REAL, loss_behind("kSigmoid")), says=['"last"', "from 0 to 1"])
        alive = 'layer { name: "scores" param { } param { init { type: kConstant value: 1 } } }'
        values = self.train(data(REAL, alive + loss_behind("kReLU")))
        self.assertLess(np.abs(values - [row[0] for row in rows]).mean(), 100)

    def write_two_targets(self):
        self.edit_job("kSoftmaxLoss", "kEuclideanLoss")
        self.write_rows([(5 * y - 40, x, y, z) for _, x, y, z in make_rows(100)])

    def test_a_model_keeps_its_columns(self):
        self.write_two_targets()
        self.run_job(data(f'{REAL} label_column: "label" ignore_column: "x"'))
        for fields, says in [
            ('label_column: "x" ignore_column: "label"', 'predicts "label"'),
            ('ignore_column: ["x", "y"]', 'reads "y", "z"'),
            ("standardize: false", "the model learns with it"),
        ]:
            self.refuse("train_steps: 70" + data(fields), "-resume", says=[says])

    def test_fine_tuning_matches_targets_by_name_and_scales_as_before(self):
        self.write_two_targets()
        self.run_job(data('standardize: true label_column: ["label", "x"]'))
        before = self.predicted()
        still = f'checkpoint_path: "{MODEL}" train_steps: 1 updater {{ learning_rate {{ base_lr: 1e-9 }} }}'
        self.run_job(still + data('label_column: ["x", "label"]'))
        np.testing.assert_allclose(self.predicted(), before[:, ::-1], atol=1e-3)
