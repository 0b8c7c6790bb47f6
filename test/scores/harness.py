"""An imbalanced table, jobs for each kind of label, and the scores by their definitions."""

import numpy as np
from shipping.harness import ShippingTest

JOB = """\
train_steps: 24 disp_freq: 1 threads: 1
validate_freq: 8 validate_steps: -1 test_freq: 100 test_steps: -1
updater {{ type: kAdam learning_rate {{ type: kFixed base_lr: 0.05 }} }}
cluster {{ workspace: "ws" }}
neuralnet {{
  layer {{ name: "data" type: kCSVInput include: kTrain
    store_conf {{ path: "train.csv" {fields} batchsize: 20 standardize: true }} }}
  layer {{ name: "data" type: kCSVInput include: [kVal, kTest]
    store_conf {{ path: "test.csv" {fields} batchsize: 16 }} }}
  layer {{ name: "fc" type: kInnerProduct srclayers: "data"
    innerproduct_conf {{ num_output: -1 }} param {{ name: "w" }} param {{ name: "b" }} }}
  layer {{ name: "loss" type: {loss} srclayers: ["fc", "data"] }}
}}
"""
SCORES = {"accuracy", "balanced_accuracy", "f1", "auc", "mae", "r2"}

# By name: the labels of each job, and its loss.
TASKS = {
    "softmax": (["kind"], "kSoftmaxLoss softmaxloss_conf { class_weight: [1, 2, 4] }"),
    "two classes": (["churned"], "kSoftmaxLoss softmaxloss_conf { balance_classes: true }"),
    "one logit": (["churned"], "kSigmoidLoss sigmoidloss_conf { positive_weight: 3 }"),
    "multi-label": (["p", "q"], "kSigmoidLoss sigmoidloss_conf { balance_classes: true }"),
    "euclidean": (["price"], "kEuclideanLoss"),
    "absolute": (["price", "days"], "kAbsoluteLoss"),
    "huber": (["price"], "kHuberLoss huberloss_conf { delta: 0.5 }"),
}


def make_table(rows, seed):
    """Returns the features, which repeat so that scores tie, and each column of labels."""
    draws = np.random.default_rng(seed)
    x = draws.integers(-2, 3, (rows, 3))
    noisy = x + draws.normal(size=x.shape)
    return x, {
        "kind": np.array(["a", "b", "c"])[np.digitize(noisy[:, 0], [0.5, 2])],
        "churned": np.where(noisy[:, 1] > 1.5, "yes", "no"),
        "p": (noisy[:, 0] > 1).astype(int),
        "q": (noisy[:, 2] > -1).astype(int),
        "price": np.round(5000 + 700 * noisy[:, 0] + 100 * noisy[:, 1] ** 2).astype(int),
        "days": np.round(noisy[:, 2], 2),
    }


def auc(positive, scores):
    gaps = scores[positive][:, None] - scores[~positive]
    return np.mean((gaps > 0) + 0.5 * (gaps == 0))


def f1(labelled, predicted):
    return 2 * np.sum(labelled & predicted) / (labelled.sum() + predicted.sum())


def balanced_accuracy(labels, answers):
    return np.mean([np.mean(answers[labels == each] == each) for each in np.unique(labels)])


def class_scores(labels, probabilities, positive=1):
    classes = probabilities.shape[1]
    answers = probabilities.argmax(1)
    scored = [positive] if classes == 2 else range(classes)
    return {
        "accuracy": np.mean(answers == labels),
        "balanced_accuracy": balanced_accuracy(labels, answers),
        "f1": np.mean([f1(labels == each, answers == each) for each in scored]),
        "auc": np.mean([auc(labels == each, probabilities[:, each]) for each in scored]),
    }


def yes_no_scores(targets, probabilities):
    columns = list(zip(targets.T == 1, probabilities.T, strict=True))
    return {
        "accuracy": np.mean(np.all((probabilities >= 0.5) == targets, axis=1)),
        "balanced_accuracy": np.mean([balanced_accuracy(y, p >= 0.5) for y, p in columns]),
        "f1": np.mean([f1(y, p >= 0.5) for y, p in columns]),
        "auc": np.mean([auc(y, p) for y, p in columns]),
    }


def value_scores(targets, values):
    errors = values - targets
    return {"mae": np.abs(errors).mean(), "r2": np.mean(1 - (errors**2).mean(0) / targets.var(0))}


def guesses(record):
    return {name: record[f"guessing_{name}"] for name in SCORES & record.keys()}


class ScoresTest(ShippingTest):
    def setUp(self):
        super().setUp()
        # The last batch of the test set leaves some workers no sample.
        self.tables = {"train.csv": make_table(100, seed=1), "test.csv": make_table(83, seed=2)}

    def write_task(self, labels, loss):
        for name, (x, columns) in self.tables.items():
            rows = zip(*x.T, *(columns[label] for label in labels), strict=True)
            lines = [("x", "y", "z", *labels), *rows]
            (self.folder / name).write_text("".join(",".join(map(str, r)) + "\n" for r in lines))
        job = JOB.format(fields=f"label_column: {labels}", loss=loss)
        (self.folder / "job.conf").write_text(job)

    def labels(self, names, table="test.csv"):
        """Class numbers, or a column for each target."""
        columns = [self.tables[table][1][name] for name in names]
        if columns[0].dtype.kind == "U":
            return np.unique(columns[0], return_inverse=True)[1]
        return np.array(columns, float).T

    def last_test(self, workspace="ws"):
        return self.reports("test", workspace)[0][-1]

    def assert_scores(self, found, wanted, tolerance=1e-6):
        self.assertEqual(SCORES & found.keys(), SCORES & wanted.keys())
        for name in SCORES & wanted.keys():
            delta = tolerance * max(1, abs(wanted[name]))
            self.assertAlmostEqual(found[name], wanted[name], delta=delta, msg=name)

    def assert_one_answer_in_each_task(self, layouts):
        for task in TASKS.values():
            self.write_task(*task)
            # Adam magnifies the rounding of a gradient whose terms cancel, as signs do.
            self.edit_job("type: kAdam", "type: kSGD momentum: 0.8")
            self.run_job('cluster { workspace: "one" }')
            for layout in layouts:
                with self.subTest(task=task, layout=layout):
                    self.run_job(layout)
                    self.assert_as_one_worker()
                    found, wanted = self.last_test(), self.last_test("one")
                    self.assert_scores(found, wanted, 1e-5)
                    self.assertEqual(guesses(found), guesses(wanted))
