#!/usr/bin/env python3
"""Time N one-thread processes of `singa` beside one, on the same batch, in alternating rounds.

    scaling.py ./singa [WORKLOAD...] [--procs N]
    scaling.py ./singa [WORKLOAD...] --threads N      N threads of one process instead

The speed-up is the median of the rounds' own ratios, so a machine whose speed drifts does not bend it.
"""
import argparse
import statistics
import sys

from timing import time_singa
from workloads import STANDARD


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("singa")
    parser.add_argument("workloads", nargs="*", default=STANDARD)
    many = parser.add_mutually_exclusive_group()
    many.add_argument("--procs", type=int, default=2)
    many.add_argument("--threads", type=int)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--need-each", type=float, default=0, help="exit 1 if any speed-up is below this")
    args = parser.parse_args()

    layouts = [(1, 1), (args.threads, 1) if args.threads else (1, args.procs)]
    heading = f"{args.threads} threads ms" if args.threads else f"{args.procs} procs ms"
    print(f"{'workload':10}{'one ms':>11}{heading:>14}{'speed-up':>10}{'lowest':>8}{'highest':>9}")
    speedups = []
    for name in args.workloads:
        rounds = [[time_singa(args.singa, name, f"threads: {threads}", procs).ms for threads, procs in layouts]
                  for _ in range(args.rounds)]
        one, several = (statistics.median(times) for times in zip(*rounds))
        ratios = [alone / together for alone, together in rounds]
        speedups.append(statistics.median(ratios))
        print(f"{name:10}{one:11.2f}{several:14.2f}{speedups[-1]:10.2f}{min(ratios):8.2f}{max(ratios):9.2f}", flush=True)
    sys.exit(min(speedups) < args.need_each)


if __name__ == "__main__":
    main()
