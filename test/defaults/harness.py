"""A small table whose classes can be learnt, and a job that leaves most to defaults."""

import csv
import random
import re

from layouts.harness import LayoutTest

JOB = """\
train_steps: 60 threads: 1
updater { type: kAdam learning_rate { type: kFixed base_lr: 0.05 } }
cluster { workspace: "ws" }
neuralnet {
  layer { name: "data" type: kCSVInput store_conf { path: "train.csv" batchsize: 16 } }
  layer { name: "hidden" type: kInnerProduct srclayers: "data"
    innerproduct_conf { num_output: 8 } }
  layer { name: "act" type: kReLU srclayers: "hidden" }
  layer { name: "scores" type: kInnerProduct srclayers: "act"
    innerproduct_conf { num_output: -1 } }
  layer { name: "loss" type: kSoftmaxLoss srclayers: ["scores", "data"] }
}
"""


def make_rows(count, seed=0, classes="abc"):
    """A label, and three features of which the label's own is raised."""
    draws = random.Random(seed)
    labels = [draws.randrange(len(classes)) for _ in range(count)]
    return [
        (classes[label], *(round(draws.gauss(3 * (i == label), 1), 3) for i in range(3)))
        for label in labels
    ]


def data(fields, more=""):
    """The override that adds `fields` to the input, and `more` layers."""
    return f' neuralnet {{ layer {{ name: "data" store_conf {{ {fields} }} }} {more} }} '


class DefaultsTest(LayoutTest):
    def setUp(self):
        super().setUp()
        self.write("job.conf", JOB)
        self.write_rows(make_rows(100))

    def write(self, name, text):
        (self.folder / name).write_text(text)

    def write_rows(self, rows, name="train.csv"):
        lines = [("label", "x", "y", "z"), *rows]
        self.write(name, "".join(",".join(map(str, line)) + "\n" for line in lines))

    def add_test_layer(self, path="test.csv"):
        self.write_rows(make_rows(100, seed=9), "test.csv")
        layer = 'layer { name: "data" type: kCSVInput'
        test = f"{layer} include: kTest store_conf {{ path: '{path}' batchsize: 10 }} }}"
        self.edit_job(layer, f"{test}\n  {layer} exclude: kTest")

    def read_rows(self, name):
        with (self.folder / name).open(newline="") as file:
            return [tuple(row) for row in csv.reader(file)]

    def predictions(self, *flags, path="train.csv"):
        return self.singa(*flags, "-predict", path, "-output", "-").stdout

    def figure(self, name, log):
        return float(re.findall(rf"{name} = ([\d.]+)", log)[-1])
