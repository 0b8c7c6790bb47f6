#!/usr/bin/env python3
"""Train Fashion-MNIST examples with singa and with PyTorch, and show test accuracy against wall time.

    accuracy.py ./singa examples/fashion-mnist/quick.conf [JOB...] [--python PYTHON_WITH_TORCH] [--picture FILE.svg]

Time runs from the launch, so it includes starting, reading the data and the tests on the way.
"""
import argparse
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

from gnuplot import plot, to_svg

TIME_LIMIT_S = 3 * 3600
COLOURS = ("#0072b2", "#d55e00", "#009e73")


class Curve(NamedTuple):
    job: Path
    program: str
    points: list[tuple[float, float]]  # Seconds, and per cent.


def watch_tests(command: list[str]) -> list[tuple[float, float]]:
    start, points, log = time.perf_counter(), [], []
    with subprocess.Popen(command, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        deadline = threading.Timer(TIME_LIMIT_S, process.kill)
        deadline.daemon = True
        deadline.start()
        for line in process.stdout or ():
            log.append(line)
            if found := re.search(r"Test @ step \d+\n.*accuracy = ([\d.]+)", "".join(log[-2:])):
                points.append((time.perf_counter() - start, 100 * float(found[1])))
        deadline.cancel()
    if process.returncode or not points:
        sys.exit(f"{command[0]} did not train and test:\n{''.join(log[-10:])}")
    return points


def measure(job: Path, args: argparse.Namespace) -> list[Curve]:
    steps = re.search(r"^train_steps: (\d+)", job.read_text(encoding="utf-8"), re.MULTILINE)
    if not steps:
        sys.exit(f"no line of {job} starts with train_steps")
    every = -(-int(steps[1]) // args.tests)
    with tempfile.TemporaryDirectory() as workspace:
        override = f'test_freq: {every} test_after: {every} cluster {{ workspace: "{workspace}" }}'
        ours = watch_tests([os.path.abspath(args.singa), "-conf", str(job), "-override", override])
    peer = Path(__file__).with_name("torch_recipe.py")
    return [Curve(job, "singa", ours),
            Curve(job, "PyTorch", watch_tests([args.python, str(peer), str(job), "--test-every", str(every)]))]


def draw(curves: list[Curve]) -> str:
    jobs = list(dict.fromkeys(curve.job for curve in curves))
    lines = ["set terminal svg size 760, 380 dynamic font 'sans-serif,13' noenhanced background 'white'",
             "set border 3; set tics nomirror scale 0; set grid xtics ytics lt 1 lc rgb '#e0e0e0'",
             "set logscale x 2; set offsets 0, 0, graph 0.08, 0",
             "set xlabel 'seconds from the launch'; set ylabel 'test accuracy, %'"]
    series = []
    for job, program, points in curves:
        colour = COLOURS[jobs.index(job) % len(COLOURS)]
        label = f"{program}, {job.name}".replace("'", "''")
        lines.append(f"set label '{label}' at {points[-1][0]:g}, {points[-1][1]:g} right tc rgb '{colour}' "
                     f"offset {'-1, 0.3' if program == 'singa' else '2, 1'}")
        style = "lw 2.5 pt 7" if program == "singa" else "lw 1.5 pt 6 dt 2"
        series.append((f"linespoints {style} ps 0.6 lc rgb '{colour}'", points))
    return to_svg("\n".join([*lines, plot(series)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("singa")
    parser.add_argument("jobs", nargs="+", type=Path)
    parser.add_argument("--python", default=os.environ.get("TORCH_PYTHON", sys.executable))
    parser.add_argument("--tests", type=int, default=6, help="how many each run makes")
    parser.add_argument("--picture", type=argparse.FileType("w"), help="needs gnuplot")
    args = parser.parse_args()
    if args.tests < 1:
        parser.error("--tests must be at least 1")
    if missing := [job for job in args.jobs if not job.is_file()]:
        parser.error(f"there is no job file {missing[0]}")
    curves = []
    for job in args.jobs:
        for curve in measure(job, args):
            print(f"{job.name:14}{curve.program:9}" + "  ".join(f"{share:.2f}% at {s:.1f} s" for s, share in curve.points), flush=True)
            curves.append(curve)
    if args.picture:
        args.picture.write(draw(curves))


if __name__ == "__main__":
    main()
