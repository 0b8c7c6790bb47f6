"""Each loss and its weights against their formulas, and the labels that it takes."""

import numpy as np
from layouts.harness import layers
from safetensors.numpy import load_file

from scores.harness import TASKS, ScoresTest


def softplus(x):
    return np.logaddexp(0, x)


def log_softmax(z):
    return z - np.log(np.exp(z).sum(1, keepdims=True))


def weighted_cross_entropy(weights, smoothing):
    def loss(z, y):
        target = (1 - smoothing) * np.eye(z.shape[1])[y] + smoothing / z.shape[1]
        each = weights(y)
        return -(each * target * log_softmax(z)).sum() / each[y].sum()

    return loss


def yes_no(weights):
    def loss(z, y):
        y = y.reshape(z.shape)
        no, yes = weights(y)
        return np.mean(yes * y * softplus(-z) + no * (1 - y) * softplus(z))

    return loss


def huber(z, y):
    gap = np.abs(z - (y - y.mean(0)) / y.std(0))
    return np.where(gap < 0.5, gap**2 / 2, 0.5 * (gap - 0.25)).mean()


def balanced(y):
    return 0.5 / (1 - y.mean(0)), 0.5 / y.mean(0)


SMOOTHED = "kSoftmaxLoss softmaxloss_conf { class_weight: [1, 2, 4] label_smoothing: 0.2 }"
FORMULAS = [
    ((["kind"], SMOOTHED), weighted_cross_entropy(lambda _: np.array([1, 2, 4]), 0.2)),
    (TASKS["two classes"], weighted_cross_entropy(lambda y: 1 / np.bincount(y), 0)),
    (TASKS["one logit"], yes_no(lambda _: (1, 3))),
    ((["churned"], TASKS["multi-label"][1]), yes_no(balanced)),
    (TASKS["multi-label"], yes_no(balanced)),
    (
        (["p", "q"], "kSigmoidLoss sigmoidloss_conf { positive_weight: [2, 0.5] }"),
        yes_no(lambda _: (1, np.array([2, 0.5]))),
    ),
    (TASKS["absolute"], lambda z, y: np.abs(z - (y - y.mean(0)) / y.std(0)).mean()),
    (TASKS["huber"], huber),
]


class LossTest(ScoresTest):
    def assert_descends_on(self, formula, labels, override=""):
        """One step of SGD at a rate of 1, on all rows, subtracts the gradient."""
        self.edit_job("batchsize: 20", "batchsize: 100")
        self.run_job(
            override
            + "train_steps: 2 checkpoint_freq: 1 updater { type: kSGD learning_rate { base_lr: 1 } }"
        )
        before, after = (load_file(self.checkpoint(step)) for step in (1, 2))
        x, y = self.tables["train.csv"][0], self.labels(labels, "train.csv")
        x = (x - x.mean(0)) / x.std(0)
        w, b = before["w"].astype(float), before["b"]

        def loss(weights):
            return formula(x @ weights.T + b, y)

        self.assertAlmostEqual(self.reports("train")[0][1]["loss"], loss(w), places=5)
        moves = 1e-6 * np.eye(w.size).reshape(-1, *w.shape)
        gradient = [(loss(w + move) - loss(w - move)) / 2e-6 for move in moves]
        np.testing.assert_allclose((w - after["w"]).ravel(), gradient, atol=1e-5)

    def test_values_and_gradients(self):
        for (labels, loss), formula in FORMULAS:
            for kernels in ["kTuned", "kReference"]:
                with self.subTest(loss=loss, kernels=kernels):
                    self.write_task(labels, loss)
                    self.assert_descends_on(formula, labels, f"cpu_kernels: {kernels} ")

    def test_positive_weight_is_for_the_positive_class(self):
        for _, columns in self.tables.values():
            columns["churned"] = np.where(columns["churned"] == "yes", "fraud", "legal")
        self.write_task(*TASKS["one logit"])
        self.assert_descends_on(yes_no(lambda _: (3, 1)), ["churned"])

    def test_one_logit_follows_its_classes_into_another_order(self):
        self.write_task(*TASKS["one logit"])
        self.run_job()
        self.run_job("", "-export", "model.safetensors")
        wanted = self.predict("test.csv").column("yes")
        self.edit_job("label_column:", 'class_name: ["yes", "no"] label_column:')
        self.run_job('checkpoint_path: "model.safetensors" train_steps: 0')
        table = self.predict("test.csv")
        self.assertEqual(table.header, ["prediction", "yes", "no"])
        np.testing.assert_allclose(np.float32(table.column("yes")), np.float32(wanted), atol=1e-6)

    def test_a_model_keeps_the_shares_of_its_classes(self):
        self.write_task(*TASKS["two classes"])
        self.run_job()
        self.run_job("", "-export", "model.safetensors")
        (self.folder / "train.csv").unlink()
        log = self.run_job("", "-test", "-model", "model.safetensors")
        self.assertIn(f"Loss = {self.last_test()['loss']:f}", log)

    def test_predictions_and_onnx(self):
        for task, header in [
            ("one logit", ["prediction", "no", "yes"]),
            ("multi-label", ["p", "q"]),
            ("absolute", ["price", "days"]),
            ("huber", ["price"]),
        ]:
            self.write_task(*TASKS[task])
            self.run_job()
            table = self.predict("test.csv")
            self.assertEqual(table.header, header)
            self.export_onnx()
            samples = self.tables["test.csv"][0].astype(np.float32)
            [found] = self.onnx_session().run(None, {"input": samples})
            np.testing.assert_allclose(found, table.numbers(), rtol=1e-5, atol=1e-5)

    def test_labels_may_come_through_a_label_layer(self):
        through = layers(
            'name: "label" type: kLabel srclayers: "data"',
            'name: "loss" srclayers: ["fc", "label"]',
        )
        predict = ["-predict", "test.csv", "-output", "-"]
        for task in ["one logit", "multi-label", "absolute"]:
            self.write_task(*TASKS[task])
            self.run_job()
            wanted, predicted = self.last_test(), self.singa("-conf", "job.conf", *predict).stdout
            self.run_job(through)
            self.assertEqual(self.last_test(), wanted)
            self.run_job(through, "-export", "model.safetensors")
            self.assertEqual(self.singa("-model", "model.safetensors", *predict).stdout, predicted)

    def test_logits_become_probabilities_in_a_net_without_the_loss(self):
        for task in ["one logit", "multi-label"]:
            self.write_task(*TASKS[task])
            self.run_job()
            without = self.predict("test.csv", layers('name: "loss" include: kTrain'))
            self.assertEqual(without[:2], self.predict("test.csv")[:2])

    def test_whole_numbers_stay_classes_for_an_autoencoder(self):
        self.write_task(["p"], "kEuclideanLoss")
        log = self.run_job(layers('name: "fc" innerproduct_conf { num_output: 3 }'))
        self.assertIn("2 classes", log)
        self.assertNotIn("Result of", log)

    def test_labels_and_weights_that_do_not_fit_are_refused(self):
        two = layers('name: "fc" innerproduct_conf { num_output: 2 }')
        weighted = "kSoftmaxLoss softmaxloss_conf {{ class_weight: {} }}".format
        for labels, loss, override, says in [
            (["p", "price"], "kSigmoidLoss", "", 'train.csv, sample 1: "price" is'),
            (["kind"], "kSigmoidLoss", "", "has 3. Use kSoftmaxLoss"),
            (["churned"], "kSigmoidLoss", two, "Write num_output: 1"),
            (["p"], "kSigmoidLoss", layers('name: "loss" srclayers: ["fc", "fc"]'), "no labels"),
            (["p"], FORMULAS[5][0][1], "", "2 positive_weight"),
            (["kind"], weighted([1, 2]), "", "one for each of the 3 classes"),
            (["kind"], weighted([0, 0, 0]), "", "class_weight above 0"),
            (["kind"], weighted([1, -1, 1]), "", "at least 0"),
            (["price"], "kHuberLoss huberloss_conf { delta: 0 }", "", "above 0"),
        ]:
            self.write_task(labels, loss)
            self.refuse(override, says=[says])

    def test_a_sigmoid_before_the_loss_gets_a_warning(self):
        self.write_task(*TASKS["one logit"])
        twice = layers(
            'name: "chance" type: kSigmoid srclayers: "fc"',
            'name: "loss" srclayers: ["chance", "data"]',
        )
        self.assertIn("it applies sigmoid itself", self.run_job(twice, "-check"))
