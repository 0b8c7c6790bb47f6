#!/usr/bin/env python3
"""Measure how fast `singa` loads a CSV file, and how time and memory grow with ten times the data.

    csv_load.py ./singa [KIND...] [--megabytes 1000] [--runs 3]

Each run is a whole `singa -check`, which parses and stores every sample. The file is made in the temporary folder and
is in the page cache. The figures are medians; memory is the peak resident size.
"""
import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

TIME_LIMIT_S = 300
JOB = """train_steps: 1 updater { type: kSGD learning_rate { type: kFixed base_lr: 0.01 } } cluster { workspace: "ws" }
neuralnet {
  layer { name: "data" type: kCSVInput store_conf { path: "data.csv" batchsize: 64 } }
  layer { name: "fc" type: kInnerProduct srclayers: "data" innerproduct_conf { num_output: -1 } }
  layer { name: "loss" type: kSoftmaxLoss srclayers: ["fc", "data"] }
}"""


def decimals(draws: random.Random) -> str:
    """A class number and 100 numbers with six decimals."""
    return ",".join([str(draws.randrange(10))] + [f"{draws.gauss(0, 1):.6f}" for _ in range(100)]) + "\n"


def pixels(draws: random.Random) -> str:
    """A class number and 784 bytes, of which half are 0."""
    return ",".join([str(draws.randrange(10))] + [str(max(0, draws.randrange(-255, 256))) for _ in range(784)]) + "\n"


def spreadsheet(draws: random.Random) -> str:
    """A quoted class name and 10 numbers with decimal commas, between semicolons."""
    cells = [f'"class {draws.randrange(10)}"'] + [f"{draws.gauss(50, 20):.2f}".replace(".", ",") for _ in range(10)]
    return ";".join(cells) + "\r\n"


KINDS: dict[str, Callable[[random.Random], str]] = {row.__name__: row for row in (decimals, pixels, spreadsheet)}


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    mib: float


def write_rows(path: Path, kind: str, megabytes: float) -> float:
    """Repeats a megabyte of rows, and returns the megabytes written."""
    draws = random.Random(0)
    rows = bytearray()
    while len(rows) < 1e6:
        rows += KINDS[kind](draws).encode()
    with path.open("wb") as file:
        for _ in range(max(1, round(megabytes * 1e6 / len(rows)))):
            file.write(rows)
    return path.stat().st_size / 1e6


def load(singa: str, folder: Path) -> Cost:
    start = time.perf_counter()
    timed = subprocess.run(["/usr/bin/time", "--format=%U %S %M", singa, "-conf", "job.conf", "-check"], cwd=folder,
                           capture_output=True, text=True, timeout=TIME_LIMIT_S, check=False)
    seconds = time.perf_counter() - start
    if timed.returncode:
        sys.exit(f"singa failed:\n{timed.stderr}")
    user, system, kib = map(float, timed.stderr.splitlines()[-1].split())
    return Cost(seconds, user + system, kib / 1024)


def measure(args: argparse.Namespace, kind: str) -> None:
    costs = []
    for wanted in (args.megabytes / 10, args.megabytes):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "job.conf").write_text(JOB)
            megabytes = write_rows(folder / "data.csv", kind, wanted)
            runs = [load(os.path.abspath(args.singa), folder) for _ in range(args.runs)]
        cost = Cost(*map(statistics.median, zip(*runs, strict=True)))
        costs.append(cost)
        print(f"{kind:12}{megabytes:8.0f}{cost.seconds:9.2f}{cost.cpu_seconds:9.2f}{megabytes / cost.seconds:8.0f}"
              f"{cost.mib:8.0f}", flush=True)
    small, large = costs
    print(f"{kind:12}ten times the data: {large.seconds / small.seconds:.1f} times the time, "
          f"{large.mib / small.mib:.1f} times the memory")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("singa")
    parser.add_argument("kinds", nargs="*", default=list(KINDS), help=f"any of {', '.join(KINDS)}")
    parser.add_argument("--megabytes", type=float, default=1000)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    if unknown := set(args.kinds) - KINDS.keys():
        parser.error(f"unknown kind {unknown.pop()}; use any of {', '.join(KINDS)}")
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    print(f"{'kind':12}{'MB':>8}{'seconds':>9}{'CPU s':>9}{'MB/s':>8}{'MiB':>8}")
    for kind in args.kinds:
        measure(args, kind)


if __name__ == "__main__":
    main()
