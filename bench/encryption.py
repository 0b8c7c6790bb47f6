#!/usr/bin/env python3
"""Time two synchronous processes over TCP with and without encryption, in alternating rounds.

    encryption.py ./singa [WORKLOAD...] [--link 1gbit] [--auto-partition]

The cost is the median of the rounds' own ratios. --link needs root and iproute2.
"""
import argparse
import statistics

from link import PrivateLink, parse_rate
from timing import time_singa
from workloads import STANDARD


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("singa")
    parser.add_argument("workloads", nargs="*", default=STANDARD)
    parser.add_argument("--link", type=parse_rate, help="a rate as tc writes it; by default loopback's own")
    parser.add_argument("--auto-partition", action="store_true")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if args.link:
        PrivateLink().limit(args.link)

    tcp = "" if args.link else "transport: kTcp"
    print(f"{'workload':10}{'MB/step':>9}{'open ms':>10}{'closed ms':>11}{'ratio':>7}")
    for name in args.workloads:
        rounds = [[time_singa(args.singa, name, "", 2, args.link, auto_partition=args.auto_partition,
                              cluster=f"{tcp} encrypt: {encrypt}") for encrypt in ("false", "true")]
                  for _ in range(args.rounds)]
        plain, closed = (statistics.median(step.ms for step in steps) for steps in zip(*rounds))
        ratio = statistics.median(second.ms / first.ms for first, second in rounds)
        print(f"{name:10}{rounds[0][0].loopback_mb:9.1f}{plain:10.2f}{closed:11.2f}{ratio:7.2f}", flush=True)


if __name__ == "__main__":
    main()
