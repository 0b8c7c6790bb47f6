#!/usr/bin/env python3
"""Kill one process of a synchronous job, and time how long it is until a step has been trained again.

    recovery.py ./singa [WORKLOAD...] [--procs N]
    recovery.py bin/singa-run.sh mlp          the same under the script, with localhost in conf/hostfile

Each rank is killed in turn, after a checkpoint, so the time includes loading that and reading the data again.
"""
import argparse
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable
from pathlib import Path

from timing import TIME_LIMIT_S
from workloads import STANDARD, WORKLOADS


def read_until(log: Iterable[str], text: str, pids: dict[int, int]) -> None:
    """Also notes the pid of each rank that starts."""
    line = ""
    for line in log:
        if found := re.search(r"proc #(\d+) .*pid = (\d+)", line):
            pids[int(found[1])] = int(found[2])
        if text in line:
            return
    sys.exit(f"the job ended before it logged \"{text}\": {line}")


def time_restarts(launcher: str, name: str, procs: int, kills: int) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        # The script starts the ranks in a folder of its own.
        net = WORKLOADS[name](Path(folder)).conf().replace('path: "', f'path: "{folder}/')
        job = Path(folder, "job.conf")
        job.write_text(f"train_steps: 1000000 disp_freq: 1 checkpoint_freq: 5 checkpoint_after: 5\n{net}"
                       f'cluster {{ workspace: "{folder}/ws" max_restarts: {kills} '
                       f"nworkers_per_group: {procs} nservers_per_group: {procs} }}\n")
        with subprocess.Popen([launcher, "-conf", job], text=True, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT) as process:
            deadline = threading.Timer(TIME_LIMIT_S, process.kill)
            deadline.start()
            log = process.stdout or ()
            pids: dict[int, int] = {}
            seconds = []
            try:
                for kill in range(kills):
                    read_until(log, "checkpoint to", pids)
                    begin = time.perf_counter()
                    os.kill(pids[kill % procs], signal.SIGKILL)
                    read_until(log, "Resuming at step", pids)
                    read_until(log, "Train @ step", pids)
                    seconds.append(time.perf_counter() - begin)
            finally:
                deadline.cancel()
                process.terminate()
                process.communicate(timeout=TIME_LIMIT_S)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("launcher")
    parser.add_argument("workloads", nargs="*", default=STANDARD)
    parser.add_argument("--procs", type=int, default=2)
    parser.add_argument("--kills", type=int, default=6)
    args = parser.parse_args()

    print(f"{'workload':10}{'median s':>10}{'longest s':>11}")
    for name in args.workloads:
        seconds = time_restarts(args.launcher, name, args.procs, args.kills)
        print(f"{name:10}{statistics.median(seconds):10.2f}{max(seconds):11.2f}", flush=True)


if __name__ == "__main__":
    main()
