#!/usr/bin/env python3
"""Time `singa` beside PyTorch on the same training steps, in alternating rounds, and print the ratios.

    compare.py ./singa [WORKLOAD...] [--python PYTHON_WITH_TORCH] [--modes eager,channels_last,compile]

`singa` is timed from outside, by when its "Train @ step N" lines arrive, reading its data included.
The ratio is PyTorch's fastest mode over singa: above 1, singa is faster. Limit cores with taskset.
"""
import argparse
import itertools
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from workloads import WORKLOADS

INTERVALS = 5
FLOP_PER_INTERVAL = 3e10
TIME_LIMIT_S = 300


def time_singa(args: argparse.Namespace, name: str) -> tuple[float, int]:
    """Return milliseconds and FLOP per step."""
    with tempfile.TemporaryDirectory() as folder:
        net = WORKLOADS[name](Path(folder))
        every = max(1, round(FLOP_PER_INTERVAL / net.flop))
        Path(folder, "job.conf").write_text(f"train_steps: 1000000 disp_freq: {every} {args.job}\n{net.conf()}")
        process = subprocess.Popen([Path(args.singa).resolve(), "-conf", "job.conf"], cwd=folder, text=True,
                                   stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True)
        marks: dict[int, float] = {}
        log = []
        deadline = threading.Timer(TIME_LIMIT_S, os.killpg, (process.pid, signal.SIGKILL))
        deadline.daemon = True
        deadline.start()
        for line in process.stdout or ():
            log.append(line)
            if (found := re.search(r"Train @ step (\d+)", line)) and int(found[1]) >= every:
                marks.setdefault(int(found[1]), time.perf_counter())
            if len(marks) > INTERVALS:
                os.killpg(process.pid, signal.SIGKILL)
                break
        deadline.cancel()
        process.wait()
    if len(marks) <= INTERVALS or re.search(r"= -?(nan|inf)", "".join(log), re.IGNORECASE):
        sys.exit(f"{name}: singa did not train:\n{''.join(log[-10:])}")
    times = list(marks.values())
    median = statistics.median(after - before for before, after in itertools.pairwise(times))
    return 1e3 * median / every, net.flop


def time_torch(args: argparse.Namespace, name: str, mode: str) -> float:
    command = [args.python, Path(__file__).with_name("torch_peer.py"), name, "--mode", mode]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return float(json.loads(output.splitlines()[-1])["ms_per_step"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("singa")
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--python", default=os.environ.get("TORCH_PYTHON", sys.executable))
    parser.add_argument("--modes", default="eager,channels_last,compile")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--job", default="", help="more top-level job.conf fields")
    parser.add_argument("--need", type=float, default=0, help="exit 1 if the geometric mean is below this")
    parser.add_argument("--need-each", type=float, default=0, help="exit 1 if any ratio is below this")
    args = parser.parse_args()

    print(f"{'workload':10}{'singa ms':>10}{'GFLOP/s':>9}{'torch ms':>10}  {'fastest mode':14}{'ratio':>6}")
    ratios = []
    for name in args.workloads:
        modes = [mode for mode in args.modes.split(",")
                 if mode != "channels_last" or name in ("lenet", "cifar", "resnet20")] or ["eager"]
        rounds = [(time_singa(args, name), {mode: time_torch(args, name, mode) for mode in modes})
                  for _ in range(args.rounds)]
        ours, flop = statistics.median_low(singa for singa, _ in rounds)
        theirs, mode = min((statistics.median_low(torch[mode] for _, torch in rounds), mode) for mode in modes)
        ratios.append(theirs / ours)
        print(f"{name:10}{ours:10.2f}{flop / ours / 1e6:9.0f}{theirs:10.2f}  {mode:14}{ratios[-1]:6.2f}",
              flush=True)
    mean = statistics.geometric_mean(ratios)
    print(f"geometric mean {mean:.2f}, lowest {min(ratios):.2f}")
    sys.exit(mean < args.need or min(ratios) < args.need_each)


if __name__ == "__main__":
    main()
