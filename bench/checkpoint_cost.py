#!/usr/bin/env python3
"""Measure what checkpoints cost the training of a workload, with all the CPUs in use.

    checkpoint_cost.py ./singa [--workload mlp] [--every 100] [--pairs 8] [--need-percent 3]

One run reports every EVERY steps and takes a checkpoint in every other such period, so that both kinds of period meet
the same machine. The cost is the median, over the pairs, of how much longer the period with a checkpoint takes. The
checkpoints go to $TMPDIR, which should be on a disk.
"""
import argparse
import itertools
import os
import statistics
import sys
import tempfile
from pathlib import Path

from timing import watch_reports
from workloads import WORKLOADS

# The first checkpoint is written at once, and the second allocates the snapshot.
WARM_UP_PERIODS = 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("singa")
    parser.add_argument("--workload", choices=WORKLOADS, default="mlp")
    parser.add_argument("--every", type=int, default=100, help="steps in a period")
    parser.add_argument("--pairs", type=int, default=8)
    parser.add_argument("--need-percent", type=float, default=float("inf"), help="exit 1 unless the cost is below this")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        # A checkpoint comes just after a report, so all its writing falls in one period.
        Path(folder, "job.conf").write_text(
            f"train_steps: 1000000 disp_freq: {args.every} checkpoint_after: 1 checkpoint_freq: {2 * args.every} "
            f"keep_checkpoints: 2\n{WORKLOADS[args.workload](Path(folder)).conf()}")
        marks = watch_reports([os.path.abspath(args.singa), "-conf", "job.conf"], Path(folder),
                              WARM_UP_PERIODS + 2 * args.pairs)

    periods = [after.seconds - before.seconds for before, after in itertools.pairwise(marks[WARM_UP_PERIODS:])]
    plain = statistics.median(periods[0::2])
    extra = statistics.median(saving - quiet for quiet, saving in zip(periods[0::2], periods[1::2]))
    percent = 100 * extra / plain
    print(f"{args.every} steps of {args.workload} take {1e3 * plain:.0f} ms, "
          f"and a checkpoint adds {1e3 * extra:.0f} ms, or {percent:.1f}%")
    sys.exit(percent >= args.need_percent)


if __name__ == "__main__":
    main()
