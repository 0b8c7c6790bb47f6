"""A table of flowers, and jobs that learn its classes or its real values."""

import json
import random
import struct

from layouts.harness import LayoutTest

SPECIES = ["sword lily", "aster", "Écume"]
CLASSES = sorted(SPECIES)

JOB = """\
train_steps: 60 disp_freq: 20
updater { type: kAdam learning_rate { type: kFixed base_lr: 0.05 } }
cluster { workspace: "ws" }
neuralnet {
  layer { name: "data" type: kCSVInput include: kTrain store_conf {
    path: "flowers.csv" label_column: "species" ignore_column: ["id", "price", "days"]
    standardize: true validation_share: 0.25 batchsize: 10 shuffle: true } }
  layer { name: "data" type: kCSVInput include: kTest store_conf {
    path: "new.csv" batchsize: 4 } }
  layer { name: "fc" type: kInnerProduct srclayers: "data"
    innerproduct_conf { num_output: -1 } }
  layer { name: "loss" type: kSoftmaxLoss srclayers: ["fc", "data"] }
}
"""
REGRESSION = JOB.replace("kSoftmaxLoss", "kEuclideanLoss").replace(
    'label_column: "species" ignore_column: ["id", "price", "days"]',
    'label_column: ["price", "days"] ignore_column: ["id", "species"]',
)
COLUMNS = ["id", "height", "width", "depth", "species", "price", "days"]


def make_flowers(count, seed):
    """The height tells the species; price and days are linear in the sizes."""
    draws = random.Random(seed)
    for i in range(count):
        height = 5000 + 1000 * (i % 3) + draws.randrange(200)
        width, depth = draws.randrange(100) / 1000, draws.randrange(10)
        row = [f"F{i}", height, width, depth, SPECIES[i % 3]]
        row += [30 * height + 1e5 * width, 2 * depth + 0.5]
        yield dict(zip(COLUMNS, row, strict=True))


class TableTest(LayoutTest):
    def setUp(self):
        super().setUp()
        self.write("job.conf", JOB)
        self.write_table("flowers.csv", make_flowers(92, seed=1))

    def write(self, name, text):
        (self.folder / name).write_bytes(text.encode())

    def write_table(self, name, rows, columns=COLUMNS):
        lines = [columns] + [[str(row[c]) for c in columns] for row in rows]
        self.write(name, "".join(",".join(line) + "\n" for line in lines))

    def metadata(self, step=60, workspace="ws"):
        content = self.checkpoint(step, workspace).read_bytes()
        header = json.loads(content[8 : 8 + struct.unpack_from("<Q", content)[0]])
        return json.loads(header["__metadata__"]["singa.state"])["data_facts"]["data"]

    def validations(self):
        return [r for r in self.metrics() if r["phase"] == "validation"]
