"""Shows what singa reads from a file, through -convert."""

import struct

import numpy as np
from e2e.formats import read_metrics
from e2e.harness import SingaTest

JOB = """\
name: "inputs" train_steps: 30 disp_freq: 10 test_freq: 30 test_steps: -1
updater { type: kAdam learning_rate { type: kFixed base_lr: 0.02 } }
cluster { workspace: "ws" }
neuralnet {
  layer { name: "data" type: kRecordInput include: kTrain
    store_conf { batchsize: 6 TRAIN } }
  layer { name: "data" type: kRecordInput include: kTest
    store_conf { batchsize: 4 TEST } }
  layer { name: "fc" type: kInnerProduct srclayers: "data"
    innerproduct_conf { num_output: 3 } }
  layer { name: "loss" type: kSoftmaxLoss srclayers: ["fc", "data"] }
}
"""


def take_varint(content, at):
    number = shift = 0
    while True:
        number |= (content[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if content[at - 1] < 128:
            return number, at


def parse_record(content):
    """The label, or None, and the values in their shape."""
    shape, label, at = [], None, 0
    while at < len(content):
        number, at = content[at] >> 3, at + 1
        value, at = take_varint(content, at)
        if number == 1:
            shape.append(value)
        elif number == 2:
            label = value
        else:
            values = np.frombuffer(
                content[at : at + value], {3: "u1", 4: "<f4"}[number]
            )
            at += value
    return label, values.reshape(shape)


def read_kvfile(path):
    """The labels, and the samples in one array."""
    content, parts, at = path.read_bytes(), [], 0
    while at < len(content):
        (size,) = struct.unpack_from("<Q", content, at)
        parts.append(content[at + 8 : at + 8 + size])
        at += 8 + size
    labels, samples = zip(*map(parse_record, parts[1::2]))
    return list(labels), np.stack(samples)


class InputTest(SingaTest):
    def path(self, name):
        """Makes the file's folder."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def convert(self, source, fields="", **options):
        """Returns the labels, by name if they have names, and the samples."""
        flags = ["-convert", source, "-output", "out.bin", "-override", fields]
        self.log = self.singa(*flags, **options).stderr
        labels, samples = read_kvfile(self.folder / "out.bin")
        classes = self.folder / "out.bin.classes"
        if classes.exists():
            labels = [classes.read_text().splitlines()[label] for label in labels]
        return labels, samples

    def refuse_flags(self, *flags, says):
        before = self.snapshot()
        log = self.singa(*flags, status=2).stderr
        self.assertEqual(log.count("singa: error:"), 1, log)
        for text in says:
            self.assertIn(text, log)
        self.assertEqual(self.snapshot(), before)

    def refuse_input(self, source, fields="", *, says):
        flags = ["-convert", source, "-output", "refused.bin", "-override", fields]
        self.refuse_flags(*flags, says=says)

    def write_job(self, train, test=None):
        """The arguments are the fields of two store_conf."""
        job = JOB.replace("TRAIN", train).replace("TEST", test or self.on_copies(train))
        self.path("job.conf").write_text(job)

    def train(self, train, test=None, override=""):
        """Returns the metrics."""
        self.write_job(train, test)
        self.log = self.run_job(override)
        return [(r["loss"], r["accuracy"]) for r in read_metrics(self.workspace)]
