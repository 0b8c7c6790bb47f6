#!/usr/bin/env python3
"""Measure the peak memory of a 1 GB dense model split by feature over processes, beside one worker's.

    large_model.py ./singa [--procs 4] [--momentum] [--need-share 0.40]

Each layout trains and writes its checkpoint, then resumes, trains on and writes another. A figure is the highest
peak resident size that the kernel recorded for any process of the run: every rank, and the one that starts them.
The two checkpoints go to $TMPDIR. Each is the model's size, or twice that with --momentum.
"""
import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from footprint import peak_mib
from workloads import MOMENTUM, SGD, Net

BATCH = 16
LAYERS = 4
STEPS = 3


def peaks_mib(singa: str, folder: str, procs: int) -> tuple[float, float]:
    """Of a fresh run, and of one that resumes it."""
    def train(steps: int, *flags: str) -> float:
        override = (f'train_steps: {steps} cluster {{ workspace: "workspace" '
                    f"nworkers_per_group: {procs} nservers_per_group: {procs} }}")
        return peak_mib([os.path.abspath(singa), "-conf", "job.conf", "-override", override, *flags], folder)

    peaks = train(STEPS), train(2 * STEPS, "-resume")
    shutil.rmtree(Path(folder, "workspace"))
    return peaks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("singa")
    parser.add_argument("--procs", type=int, default=4)
    parser.add_argument("--width", type=int, default=8192, help=f"of the {LAYERS} square layers")
    parser.add_argument("--momentum", action="store_true", help="default: plain SGD, which keeps no state")
    parser.add_argument("--need-share", type=float, default=float("inf"), help="exit 1 unless both are below this")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        net = Net(BATCH, (args.width,), MOMENTUM if args.momentum else SGD).read_records(Path(folder), args.width)
        for _ in range(LAYERS - 1):
            net.dense(args.width).add("kReLU")
        Path(folder, "job.conf").write_text(net.dense(args.width).loss().conf("partition_dim: 1"))
        alone, split = (peaks_mib(args.singa, folder, procs) for procs in (1, args.procs))

    model_mib = 4 * LAYERS * args.width * (args.width + 1) / 2**20
    if min(split) < model_mib / args.procs:
        sys.exit(f"{min(split):.0f} MiB is less than a rank's part of the model, so the ranks were not measured")
    print(f"{model_mib:.0f} MiB of parameters, {'with momentum' if args.momentum else 'plain SGD'}")
    print(f"{'run':10}{'1 worker MiB':>14}{f'largest of {args.procs} MiB':>20}{'share':>8}")
    for run, one, largest in zip(("fresh", "resumed"), alone, split):
        print(f"{run:10}{one:14.1f}{largest:20.1f}{largest / one:8.3f}")
    sys.exit(any(largest / one >= args.need_share for one, largest in zip(alone, split)))


if __name__ == "__main__":
    main()
