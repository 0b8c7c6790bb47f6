#!/usr/bin/env python3
"""Measure how fast `singa` loads a CSV file, and how time and memory grow with ten times the data.

    csv_load.py ./singa [KIND...] [--megabytes 1000] [--rows 1000000] [--categories 10000] [--runs 3]

Each run is a whole `singa -check`, which parses and stores every sample, and for the mixed table also infers
the schema, chooses a hold-out and fits the encodings. The file is made in the temporary folder and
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
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

TIME_LIMIT_S = 300
WORDS = ["red", "green", "blue", "north", "south", "basic", "premium", "family", "card", "cash", "online", "by phone"]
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


def mixed(draws: random.Random, row: int, categories: int) -> str:
    """A class, an id, 24 numbers of which 2% are missing, 16 columns of up to 12 categories, 2 of very many, 4 booleans and 2 dates."""
    cells = [f"class {draws.randrange(2)}", f"C{row:08}"]
    cells += ["" if draws.random() < 0.02 else f"{draws.gauss(50, 20):.{i % 4}f}" for i in range(24)]
    cells += [draws.choice(WORDS[: 3 + i % 10]) for i in range(16)]
    cells += [f"town {draws.randrange(categories)}x" for _ in range(2)]
    cells += [draws.choice(("yes", "no")) for _ in range(4)]
    moment = datetime.fromtimestamp(1_600_000_000 + draws.randrange(100_000_000), UTC)
    return ",".join([*cells, f"{moment:%Y-%m-%d}", f"{moment:%Y-%m-%d %H:%M:%S}"]) + "\n"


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


def write_mixed(path: Path, rows: int, categories: int) -> float:
    draws = random.Random(0)
    with path.open("w") as file:
        file.write(",".join(["label", "id", *(f"c{i}" for i in range(48))]) + "\n")
        file.writelines(mixed(draws, row, categories) for row in range(rows))
    return path.stat().st_size / 1e6


def compare(args: argparse.Namespace, kind: str, job: str, writers: dict[str, Callable[[Path], float]]) -> None:
    """The last of `writers` makes the whole file, and each other a tenth of it in one respect."""
    costs = {}
    for respect, write in writers.items():
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "job.conf").write_text(job)
            megabytes = write(folder / "data.csv")
            runs = [load(os.path.abspath(args.singa), folder) for _ in range(args.runs)]
        cost = costs[respect] = Cost(*map(statistics.median, zip(*runs, strict=True)))
        print(f"{kind:12}{megabytes:8.0f}{cost.seconds:9.2f}{cost.cpu_seconds:9.2f}{megabytes / cost.seconds:8.0f}"
              f"{cost.mib:8.0f}", flush=True)
    _, large = costs.popitem()
    for respect, small in costs.items():
        print(f"{kind:12}ten times the {respect}: {large.seconds / small.seconds:.1f} times the time, "
              f"{large.mib / small.mib:.1f} times the memory")


def measure(args: argparse.Namespace, kind: str) -> None:
    if kind != "mixed":
        compare(args, kind, JOB, {"data": lambda path: write_rows(path, kind, args.megabytes / 10),
                                  "": lambda path: write_rows(path, kind, args.megabytes)})
        return
    job = JOB.replace("batchsize:", "standardize: true validation_share: 0.1 batchsize:")
    compare(args, kind, job, {"rows": lambda path: write_mixed(path, args.rows // 10, args.categories),
                              "categories": lambda path: write_mixed(path, args.rows, args.categories // 10),
                              "": lambda path: write_mixed(path, args.rows, args.categories)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("singa")
    kinds = [*KINDS, "mixed"]
    parser.add_argument("kinds", nargs="*", default=kinds, help=f"any of {', '.join(kinds)}")
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the mixed table")
    parser.add_argument("--categories", type=int, default=10_000, help="in the two largest columns of the mixed table")
    parser.add_argument("--megabytes", type=float, default=1000)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    if unknown := set(args.kinds) - set(kinds):
        parser.error(f"unknown kind {unknown.pop()}; use any of {', '.join(kinds)}")
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    print(f"{'kind':12}{'MB':>8}{'seconds':>9}{'CPU s':>9}{'MB/s':>8}{'MiB':>8}")
    for kind in args.kinds:
        measure(args, kind)


if __name__ == "__main__":
    main()
