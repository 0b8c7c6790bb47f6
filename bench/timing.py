"""Time `singa` from outside, by when its "Train @ step N" lines arrive."""
import contextlib
import itertools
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
from typing import NamedTuple

from link import loopback_bytes
from workloads import WORKLOADS

INTERVALS = 5
FLOP_PER_INTERVAL = 3e10
FLOP_PER_BYTE = 8  # A step at a small batch waits for memory.
TIME_LIMIT_S = 300


class Mark(NamedTuple):
    """The moment of a report."""

    seconds: float
    loopback_bytes: int  # Everyone's, so it is the job's only in a network of its own.


class Step(NamedTuple):
    ms: float
    loopback_mb: float
    flop: int


def watch_reports(command: list[str], folder: Path, intervals: int, seconds: float = 0, ends: bool = False) -> list[Mark]:
    """Mark the reports after that of step 0, until they span `intervals` and `seconds`.

    The job is then killed, unless it `ends` by itself.
    """
    marks: list[Mark] = []
    log = []
    with subprocess.Popen(command, cwd=folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          start_new_session=True) as process:
        def kill() -> None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        deadline = threading.Timer(TIME_LIMIT_S, kill)
        deadline.start()
        try:
            for line in process.stdout or ():
                log.append(line)
                if re.search(r"= -?(nan|inf)", line, re.IGNORECASE):
                    break
                if re.search(r"Train @ step [1-9]", line):
                    marks.append(Mark(time.perf_counter(), loopback_bytes()))
                    if len(marks) > intervals and marks[-1].seconds - marks[0].seconds >= seconds and not ends:
                        return marks
            else:
                if ends and process.wait() == 0:
                    return marks
        finally:
            deadline.cancel()
            kill()
            process.communicate(timeout=TIME_LIMIT_S)  # The pipe closes with the last rank.
    sys.exit(f"singa did not train:\n{''.join(log[-10:])}")


def median_ms(marks: list[Mark]) -> float:
    return 1e3 * statistics.median(after.seconds - before.seconds for before, after in itertools.pairwise(marks))


def time_singa(singa: str, name: str, job: str, procs: int, link_gbps: float | None = None,
               auto_partition: bool = False, cluster: str = "", intervals: int = INTERVALS) -> Step:
    """Train workload `name` synchronously in `procs` processes, over TCP if there is a link.

    `job` holds more top-level fields, and `cluster` more of that block.
    """
    with tempfile.TemporaryDirectory() as folder:
        net = WORKLOADS[name](Path(folder))
        every = max(1, round(FLOP_PER_INTERVAL / max(net.flop, FLOP_PER_BYTE * net.moved_bytes)))
        Path(folder, "job.conf").write_text(f"train_steps: 1000000 disp_freq: {every}\n{net.conf()}")
        return time_job(singa, Path(folder), job, procs, link_gbps, auto_partition, cluster, intervals, every, net.flop)


def time_job(singa: str, folder: Path, job: str, procs: int, link_gbps: float | None, auto_partition: bool,
             cluster: str = "", intervals: int = INTERVALS, every: int = 1, flop: int = 0) -> Step:
    """The same for the job.conf in `folder`, which reports `every` so many steps."""
    link = f"transport: kTcp link_gbps: {link_gbps}" if link_gbps else ""
    override = (f"{job} {'neuralnet { auto_partition: true }' if auto_partition else ''} "
                f"cluster {{ nworkers_per_group: {procs} nservers_per_group: {procs} {link} {cluster} }}")
    marks = watch_reports([os.path.abspath(singa), "-conf", "job.conf", "-override", override], folder, intervals)
    sent = marks[-1].loopback_bytes - marks[0].loopback_bytes
    return Step(median_ms(marks) / every, sent / intervals / every / 1e6, flop)
