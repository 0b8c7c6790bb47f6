"""One job, in which any part may be built in or come from main.cc."""

import os

from layouts.harness import STEPS, LayoutTest, workspace

# The built-in way to write each part, and the user's.
PARTS = {
    "hidden": (
        "type: kInnerProduct innerproduct_conf { num_output: 6 }",
        'user_type: "dense" [api.layer] { outputs: 6 SPLITS }',
    ),
    "loss": ("type: kSoftmaxLoss", 'user_type: "softmax" [api.layer] { SPLITS }'),
    "updater": (
        "type: kAdam adam_conf { beta1: 0.8 beta2: 0.99 }",
        'user_type: "adam" [api.beta]: 0.8',
    ),
    "schedule": (
        "type: kExponential exponential_conf { change_freq: 10 }",
        'user_type: "halving" [api.half_life]: 10',
    ),
    "init": (
        "type: kUniform low: -0.25 high: 0.25",
        'user_type: "even" [api.bound]: 0.25',
    ),
    "algorithm": ("alg: kBP", 'user_alg: "plain"'),
}
LAYERS = ("hidden", "loss")
# An algorithm keeps a net from being split, and so would hide what others do.
ALL_BUT_ALGORITHM = (*LAYERS, "updater", "schedule", "init")

# The test set has 23 samples, so its last batch has 3.
JOB = """\
train_steps: 24 disp_freq: 3 checkpoint_freq: 5 test_freq: 4 test_steps: -1
train_one_batch { <algorithm> }
updater { <updater>
  weight_decay: 0.01 clip_low: -0.05 clip_high: 0.04 delta: 0.001
  learning_rate { <schedule> base_lr: 0.02 warmup_steps: 4 } }
cluster { workspace: "ws" }
neuralnet {
  layer { name: "data" type: kRecordInput include: kTrain store_conf {
    backend: "kvfile" path: "train.bin" batchsize: 7 shape: [1, 8, 8]
    mean_value: 128 std_value: 64 shuffle: true } }
  layer { name: "data" type: kRecordInput include: kTest store_conf {
    backend: "kvfile" path: "test.bin" batchsize: 10 shape: [1, 8, 8]
    mean_value: 128 std_value: 64 } }
  layer { name: "conv" type: kConvolution srclayers: "data"
    convolution_conf { num_filters: 2 kernel: 5 } }
  layer { name: "hidden" srclayers: "conv" <hidden>
    param { name: "w1" lr_scale: 0.5 } param { name: "b1" wd_scale: 0 } }
  layer { name: "tanh" type: kSTanh srclayers: "hidden" }
  layer { name: "fc" type: kInnerProduct srclayers: "tanh"
    innerproduct_conf { num_output: 3 }
    param { name: "w2" init { <init> } } param { name: "b2" lr_scale: 2 } }
  layer { name: "loss" srclayers: ["fc", "data"] <loss> }
}
"""


def faulty(place):
    return os.environ | {"FAULT": place}


class ApiTest(LayoutTest):
    has_own_loss = False

    def use(self, *parts, splits=True):
        """Writes the job with the user's types for these parts."""
        self.has_own_loss = "loss" in parts
        job = JOB
        for part, ways in PARTS.items():
            job = job.replace(f"<{part}>", ways[part in parts])
        job = job.replace("SPLITS", f"splits: {splits}")
        (self.folder / "job.conf").write_text(job)

    def assert_records_close(self, found, wanted):
        """Only a built-in loss has the scores that go beyond its accuracy."""
        if self.has_own_loss:
            shared = {"step", "phase", "group", "loss", "accuracy"}
            wanted = [{key: record[key] for key in record.keys() & shared} for record in wanted]
        super().assert_records_close(found, wanted)

    def assert_as_built_in(self, parts, layouts, more="", splits=True):
        self.use()
        self.run_job(more + workspace("one"))
        self.use(*parts, splits=splits)
        for layout in layouts:
            with self.subTest(parts=parts, layout=layout):
                self.run_job(more + layout)
                self.assert_as_one_worker(STEPS)
