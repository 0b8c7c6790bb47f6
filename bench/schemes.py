#!/usr/bin/env python3
"""Compare five ways to split a net over two processes, behind slow links (root, iproute2).

    schemes.py ./singa [NET...] [--save schemes.json] [--picture docs/schemes.svg]
    schemes.py --load schemes.json --picture docs/schemes.svg        the same output, without measuring

    batch       every layer by batch
    feature     partition_dim: 1 on the net
    hybrid      convolutions by batch, the dense part by feature, the loss by batch
    whole-loss  hybrid, with the loss whole on the first worker
    automatic   auto_partition: true, with the link's true link_gbps

Schemes that -check shows to be the same split are timed once. Splits take turns in rounds, and those far behind
the best drop out. A time is the median of the rounds' median steps. The automatic scheme's time over the best
hand-written one's is the median of the rounds' own ratios. Measured bytes are the loopback's, headers included:
the difference between a longer and a shorter run.

One token bucket of twice the link's rate serves both directions, so one-way traffic goes faster than on a wire.
The picture needs gnuplot (Debian's gnuplot-nox).
"""
import argparse
import os
import platform
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path

from link import PrivateLink, parse_rate
from scheme_jobs import NETS, JobFolder
from scheme_picture import draw
from scheme_results import PROJECTED_HOSTS, Results
from scheme_rounds import measure, plan_cases, project

COUNTING_GBPS = 10


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} CPUs, {model[1] if model else platform.machine()}"


def run(args: argparse.Namespace) -> Results:
    deadline = time.monotonic() + 60 * args.minutes
    link = PrivateLink()
    reached = [(gbps, link.reached_gbps(gbps)) for gbps in args.links]
    with tempfile.TemporaryDirectory() as folder:
        jobs = {net: JobFolder.write(args.singa, Path(folder, net), net) for net in dict.fromkeys(args.nets)}
        projections = [project(job, net, gbps) for net, job in jobs.items() for gbps in args.links]
        link.limit(COUNTING_GBPS)
        cases = [case for net, job in jobs.items() for batch in args.batches or NETS[net].batches
                 for case in plan_cases(job, net, batch, args.links)]
        measure(cases, jobs, link, args.rounds, deadline)
    return Results(describe_machine(), reached, cases, projections)


def print_tables(results: Results) -> None:
    print(f"Measured with two processes on {results.machine}")
    for limit, reached in results.reached_gbps:
        print(f"The link of {limit:g} Gbit/s delivered {reached:.2f} each way")
    for case in results.cases:
        print(f"\n{f'{case.net}, batch {case.batch}, {case.link_gbps:g} Gbit/s':42}{'ms':>9}{'rounds':>8}"
              f"{'predicted ms':>14}{'MB':>10}{'predicted MB':>14}{'off by':>9}")
        for split in case.splits:
            print(f"  {' = '.join(split.schemes):40}{split.ms:9.1f}{len(split.rounds_ms):8}{split.predicted_ms:14.1f}"
                  f"{split.measured_bytes / 1e6:10.2f}{split.predicted_bytes / 1e6:14.2f}{split.bytes_error:+9.1%}")
        print(f"  automatic over the best hand-written ({case.best_hand_written().schemes[0]}): "
              f"{case.automatic_over_best():.2f}")
    print('\nSchemes joined by "=" are the same split, timed once.')

    print("\nPROJECTION, NOT MEASURED: the cost model's ms per step, by the number of hosts")
    for each in results.projections:
        title = f"{each.net}, batch {each.batch}, {each.link_gbps:g} Gbit/s, {each.worker_gflops:g} GFLOP/s a host"
        print(f"\n{title:52}" + "".join(f"{hosts:9}" for hosts in PROJECTED_HOSTS))
        for scheme, times in each.ms.items():
            print(f"  {scheme:50}" + "".join(f"{ms:9.1f}" for ms in times))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("singa", nargs="?")
    parser.add_argument("nets", nargs="*", default=list(NETS), help=f"default: {' '.join(NETS)}")
    parser.add_argument("--batches", type=int, nargs="+", help="default: two for each net")
    parser.add_argument("--links", type=parse_rate, nargs="+", default=[1.0, 10.0], help="default: 1gbit 10gbit")
    parser.add_argument("--rounds", type=int, default=7, help="the most for a case; default: 7")
    parser.add_argument("--minutes", type=float, default=11.5, help="for the whole run, though a first round always runs; default: 11.5")
    parser.add_argument("--save", type=Path, metavar="JSON")
    parser.add_argument("--load", type=Path, metavar="JSON")
    parser.add_argument("--picture", type=Path, metavar="SVG")
    parser.add_argument("--need-within", type=float, default=float("inf"), metavar="1.10",
                        help="exit 1 if the automatic scheme's time over the best one's is ever above this")
    parser.add_argument("--need-bytes", type=float, default=float("inf"), metavar="0.05",
                        help="exit 1 if predicted bytes are ever off by more than this share")
    args = parser.parse_args()
    if bool(args.singa) == bool(args.load):
        parser.error("name either the singa executable, or saved results with --load")
    if args.singa and not shutil.which(os.path.abspath(args.singa)):
        parser.error(f"{args.singa} is not an executable; bin/build.sh makes ./singa")
    if unknown := set(args.nets) - set(NETS):
        parser.error(f"there is no net {min(unknown)!r}; choose from {', '.join(NETS)}")
    if args.rounds < 1:
        parser.error(f"--rounds is {args.rounds}; it must be at least 1")
    if args.picture and not shutil.which("gnuplot"):
        parser.error("--picture needs gnuplot; install the package gnuplot-nox")
    for path in (args.save, args.picture):
        if path and (path.is_dir() or not os.access(path.parent, os.W_OK)):
            parser.error(f"cannot write {path}; name a file in a writable folder")
    return args


def load(path: Path) -> Results:
    try:
        return Results.load(path)
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"cannot load {path}: {error}; name a file that --save wrote")


def main() -> None:
    args = parse_arguments()
    results = load(args.load) if args.load else run(args)
    print_tables(results)
    if args.save:
        results.save(args.save)
    if args.picture:
        args.picture.write_text(draw(results))
    ratio = max(case.automatic_over_best() for case in results.cases)
    error = max(abs(split.bytes_error) for case in results.cases for split in case.splits)
    print(f"\nAt worst, automatic took {ratio:.2f} of the best hand-written time, "
          f"and predicted bytes were off by {error:.1%}")
    sys.exit(ratio > args.need_within or error > args.need_bytes)


if __name__ == "__main__":
    main()
