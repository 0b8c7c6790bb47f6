#!/usr/bin/env python3
"""Test accuracy on Fashion-MNIST as worker groups are added, and nothing else changes.

    bench/staleness.py ./singa [--runs 3] [--only mlp]

Each layout trains on as many samples as one worker does. docs/performance.md has the figures.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MLP = (ROOT / "examples/fashion-mnist/mlp.conf").read_text()

CONV_LAYERS = """
  layer { name: "conv1" type: kConvolution srclayers: "data"
    convolution_conf { num_filters: 8 kernel: 3 stride: 2 } }
  layer { name: "norm1" type: kBatchNorm srclayers: "conv1" }
  layer { name: "act1" type: kReLU srclayers: "norm1" }
  layer { name: "conv2" type: kConvolution srclayers: "act1"
    convolution_conf { num_filters: 32 kernel: 3 stride: 2 } }
  layer { name: "norm2" type: kBatchNorm srclayers: "conv2" }
  layer { name: "act2" type: kReLU srclayers: "norm2" }
  layer { name: "hidden1" srclayers: "act2" innerproduct_conf { num_output: 128 } }
"""
ADAMW = "updater { type: kAdamW weight_decay: 0.01 learning_rate { base_lr: 0.003 } }"

# By name: the job, what is merged over it, and one worker's steps.
NETS = {
    "mlp": (MLP, "", 4690),
    "conv": (
        MLP.replace("shape: 784", "shape: [1, 28, 28]"),
        f"{ADAMW} neuralnet {{ {CONV_LAYERS} }}",
        2345,
    ),
}
# By net: the groups, and more fields of `cluster`.
LAYOUTS = {
    "mlp": [
        (4, ""),
        (8, ""),
        (16, ""),
        (8, "nworkers_per_procs: 8"),
        (4, "nserver_groups: 4"),
        (4, "nserver_groups: 4 sync_freq: 16"),
    ],
    "conv": [(4, ""), (4, "nserver_groups: 4")],
}


def accuracy(singa: Path, net: str, groups: int, fields: str) -> float:
    job, override, steps = NETS[net]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job.conf").write_text(job)
        override += f" train_steps: {steps // groups}"
        override += f' cluster {{ workspace: "ws" nworker_groups: {groups} {fields} }}'
        command = [str(singa), "-conf", "job.conf", "-override", override]
        subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=3600)
        last = Path(folder, "ws/metrics.jsonl").read_text().splitlines()[-1]
    return float(json.loads(last)["accuracy"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("singa", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=NETS)
    args = parser.parse_args()
    for net in [args.only] if args.only else NETS:
        for groups, fields in [(1, ""), *LAYOUTS[net]]:
            runs = range(args.runs if groups > 1 else 1)
            found = [accuracy(args.singa.resolve(), net, groups, fields) for _ in runs]
            figures = ", ".join(f"{value:.2%}" for value in found)
            print(f"| {net} | {groups} | {fields} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
