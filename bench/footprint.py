#!/usr/bin/env python3
"""Measure how soon `singa` reaches its first step, and its peak memory beside PyTorch's.

    footprint.py ./singa [WORKLOAD...] [--python PYTHON_WITH_TORCH]

Memory is the peak resident size of the whole process. For `singa` it includes the final checkpoint,
and is taken for a short and a ten times longer run. PyTorch runs in eager mode.
"""
import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from workloads import STANDARD, WORKLOADS

SHORT_STEPS = 10
STARTS = 5
TIME_LIMIT_S = 300


def peak_mib(command: list[str], folder: str) -> float:
    """The highest peak among the command and the children that it waits for.

    GNU time does the forking, since a child of this script would start at its size.
    """
    timed = subprocess.run(["/usr/bin/time", "--format=%M", *command], cwd=folder, capture_output=True, text=True,
                           timeout=TIME_LIMIT_S, check=False)
    if timed.returncode:
        sys.exit(f"{command[0]} failed:\n{timed.stderr}")
    return int(timed.stderr.splitlines()[-1]) / 1024


def seconds_to_first_step(command: list[str], folder: str) -> float:
    """From the launch to the report that follows step 0."""
    start = time.perf_counter()
    with subprocess.Popen(["timeout", str(TIME_LIMIT_S), *command], cwd=folder, text=True,
                          stderr=subprocess.PIPE) as process:
        reports = [time.perf_counter() - start for line in process.stderr or () if "Train @ step 0" in line]
    if not reports:
        sys.exit("singa did not train")
    return reports[0]


def measure(args: argparse.Namespace, name: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job.conf").write_text(f"disp_freq: 10\n{WORKLOADS[name](Path(folder)).conf()}")

        def train(steps: int) -> list[str]:
            return [os.path.abspath(args.singa), "-conf", "job.conf", "-override", f"train_steps: {steps}"]

        first = statistics.median(seconds_to_first_step(train(1), folder) for _ in range(STARTS))
        short, long = (peak_mib(train(steps), folder) for steps in (SHORT_STEPS, 10 * SHORT_STEPS))
        torch = peak_mib([args.python, str(Path(__file__).resolve().with_name("torch_peer.py")), name], folder)
    print(f"{name:10}{first:14.3f}{short:11.1f}{long:11.1f}{torch:11.1f}{max(short, long) / torch:7.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("singa")
    parser.add_argument("workloads", nargs="*", default=STANDARD)
    parser.add_argument("--python", default=os.environ.get("TORCH_PYTHON", sys.executable))
    args = parser.parse_args()
    print(f"{'workload':10}{'first step s':>14}{'short MiB':>11}{'long MiB':>11}{'torch MiB':>11}{'share':>7}")
    for name in args.workloads:
        measure(args, name)


if __name__ == "__main__":
    main()
