"""A model whose weights count how often each sample was trained on.

Sample i is the i-th unit vector, and its target is amount(i) * 2^44 in every
output. Beside that a weight is lost in rounding, so no gradient depends on the
weights, and a step adds exactly amount(i) to column i for each of its samples,
in whatever order the updates come. Its loss tells which batch it had.
"""

from collections import Counter

from e2e.formats import write_kvfile

SAMPLES = 331
OUTPUTS = 200  # Enough for four buckets.
BATCH = 4
SCALE = 2.0**44

JOB = f"""\
name: "ledger" train_steps: 30 disp_freq: 1 checkpoint_freq: 13
updater {{ type: kSGD learning_rate {{ type: kFixed base_lr: {BATCH / SCALE} }} }}
cluster {{ workspace: "ws" compensate_staleness: false }}
neuralnet {{
  layer {{ name: "unit" type: kRecordInput store_conf {{ backend: "kvfile"
    path: "units.bin" batchsize: {BATCH} shape: {SAMPLES} }} }}
  layer {{ name: "target" type: kRecordInput store_conf {{ backend: "kvfile"
    path: "targets.bin" batchsize: {BATCH} shape: {OUTPUTS}
    mean_value: 0 std_value: {1 / SCALE} }} }}
  layer {{ name: "fc" type: kInnerProduct srclayers: "unit"
    innerproduct_conf {{ num_output: {OUTPUTS} }}
    param {{ name: "w" init {{ type: kConstant value: 0 }} }} }}
  layer {{ name: "loss" type: kEuclideanLoss srclayers: ["fc", "target"] }}
}}
"""


def amount(sample):
    return 1 + sample % 251


def write_job(folder):
    (folder / "job.conf").write_text(JOB)
    units = [bytes(i) + b"\1" + bytes(SAMPLES - 1 - i) for i in range(SAMPLES)]
    targets = [bytes([amount(i)]) * OUTPUTS for i in range(SAMPLES)]
    write_kvfile(folder / "units.bin", [(0, pixels) for pixels in units])
    write_kvfile(folder / "targets.bin", [(0, pixels) for pixels in targets])


def samples_of(batch):
    return [(batch * BATCH + row) % SAMPLES for row in range(BATCH)]


def loss_of(batch):
    return OUTPUTS * sum((amount(i) * SCALE) ** 2 for i in samples_of(batch)) / BATCH


def batches_of(group_steps):
    """Those that the groups have had when each stands at its step."""
    groups = len(group_steps)
    return [
        group + step * groups
        for group, steps in enumerate(group_steps)
        for step in range(steps)
    ]


def row_after(batches):
    """Any row of the weights, once each of `batches` has been applied."""
    visits = Counter(i for batch in batches for i in samples_of(batch))
    return [visits[i] * amount(i) for i in range(SAMPLES)]
