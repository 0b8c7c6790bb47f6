#!/usr/bin/env python3
"""Train the reference cases and compare every loss and final parameter.

A layout changes only how the work is done, so each must give the recorded numbers.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from e2e.formats import read_metrics, read_tensors
from mpi.mpirun import mpirun

CASES = Path(__file__).resolve().parent / "reference"
TOLERANCE = 2e-4  # Of a loss, or of a parameter's largest value.
TIME_LIMIT_S = 240


class Layout(NamedTuple):
    job: str = ""
    workers: int = 1
    workers_per_process: int = 1
    servers: str = ""  # More fields of `cluster`.
    processes: int = 1  # As many as the log must show.
    says: str = ""  # A pattern that the log must hold.
    dims: tuple[tuple[str, int], ...] = ()  # The partition_dim of these layer types.
    mpirun: bool = False  # Whether that starts the processes.

    def override(self) -> str:
        return f"""{self.job} cluster {{ nworkers_per_group: {self.workers}
            nworkers_per_procs: {self.workers_per_process} {self.servers} }}"""


def servers_together(count: int) -> str:
    return f"nservers_per_group: {count} nservers_per_procs: {count}"


TWO_SERVERS = "nservers_per_group: 2"
HYBRID = (("kInnerProduct", 1), (r"k\w+Loss", -1))
CPU_LAYOUTS = {
    "single": Layout("threads: 1"),
    "threads": Layout("threads: 3"),
    "reference_kernels": Layout("cpu_kernels: kReference"),
    "fast_convolution": Layout("fast_convolution: true"),
    "two_workers": Layout(workers=2, workers_per_process=2),
    "three_workers": Layout(
        workers=3, workers_per_process=3, servers=servers_together(2)
    ),
    "two_processes": Layout(workers=2, servers=TWO_SERVERS, processes=2),
    "separate_servers": Layout(
        workers=2,
        workers_per_process=2,
        servers=f"{TWO_SERVERS} server_worker_separate: true transport: kTcp",
        processes=3,
    ),
    "feature": Layout("neuralnet { partition_dim: 1 }", 2, 2),
    "hybrid": Layout(workers=3, workers_per_process=3, dims=HYBRID),
    "automatic": Layout(
        "neuralnet { auto_partition: true }", 2, 1, TWO_SERVERS, processes=2
    ),
}
# With two workers on each GPU, the gradients go through servers. Some cases have
# samples for only three workers.
GPU_LAYOUTS = {
    "gpu": Layout("gpu: 0", says="start on GPU 0"),
    "two_gpus": Layout("gpu: [0, 1]", 2, 2, says="2 GPUs sum"),
    "two_gpus_hybrid": Layout("gpu: [0, 1]", 2, 2, says="2 GPUs sum", dims=HYBRID),
    "four_gpus": Layout("gpu: [0, 1, 2, 3]", 4, 4, says="[34] GPUs sum"),
    "two_gpus_servers": Layout(
        "gpu: [0, 1]", 4, 4, servers_together(2), says="GPUs 0 and 1 copy"
    ),
    "four_gpus_servers": Layout(
        "gpu: [0, 1, 2, 3]", 8, 8, servers_together(4), says="GPUs 1 and 2 copy"
    ),
}
MPI_LAYOUTS = {
    "mpi": Layout(workers=2, processes=2, says="among themselves", mpirun=True),
    "mpi_hybrid": Layout(workers=3, processes=3, dims=HYBRID, mpirun=True),
    "mpi_servers": Layout(
        "", 2, 2, f"{TWO_SERVERS} server_worker_separate: true", 3, mpirun=True
    ),
}
LAYOUTS = CPU_LAYOUTS | GPU_LAYOUTS | MPI_LAYOUTS


class MismatchError(Exception):
    pass


def train(singa: Path, folder: Path, layout: Layout) -> None:
    job = folder / "job.conf"
    for kind, dim in layout.dims:
        job.write_text(
            re.sub(rf"type: {kind}\b", rf"\g<0> partition_dim: {dim}", job.read_text())
        )
    launcher = mpirun(layout.processes) if layout.mpirun else []
    run = subprocess.run(
        [*launcher, singa, "-conf", "job.conf", "-override", layout.override()],
        cwd=folder,
        text=True,
        capture_output=True,
        timeout=TIME_LIMIT_S,
        check=False,
    )
    if run.returncode:
        raise MismatchError(f"exit status {run.returncode}: {run.stderr[-300:]}")
    workers = len(re.findall(r"Worker \(.*\) +start", run.stderr))
    processes = len(set(re.findall(r"proc #\d+ .*pid = (\d+)", run.stderr)))
    if (workers, processes) != (layout.workers, layout.processes):
        raise MismatchError(f"the log shows {workers} workers in {processes} processes")
    if not re.search(layout.says, run.stderr):
        raise MismatchError(f'the log lacks "{layout.says}"')


def require_close(what: str, found: float | None, wanted: float) -> None:
    if found is None or not abs(found - wanted) <= TOLERANCE * max(abs(wanted), 0.05):
        raise MismatchError(f"{what} is {found}, expected {wanted}")


def compare(case: Path, workspace: Path) -> None:
    expected = json.loads((case / "expected.json").read_text())
    reports = {(r["phase"], r["step"]): r for r in read_metrics(workspace)}
    for step, loss in enumerate(expected["train_loss"]):
        found = reports.get(("train", step), {}).get("loss")
        require_close(f"the loss at step {step}", found, loss)
    for test in expected.get("tests", []):
        for metric in test.keys() - {"step"}:
            found = reports.get(("test", test["step"]), {}).get(metric)
            require_close(f"test {metric} at step {test['step']}", found, test[metric])

    steps = len(expected["train_loss"])
    trained = read_tensors(workspace / "checkpoint" / f"step{steps}.safetensors")
    for name, (shape, wanted) in read_tensors(case / "expected.safetensors").items():
        found_shape, values = trained.get(name, (None, []))
        if found_shape != shape:
            raise MismatchError(f"{name} has shape {found_shape}, expected {shape}")
        limit = TOLERANCE * max(map(abs, wanted))
        for index, (ours, theirs) in enumerate(zip(values, wanted, strict=True)):
            if not abs(ours - theirs) <= limit:
                raise MismatchError(f"{name}[{index}] is {ours}, expected {theirs}")


def passes(singa: Path, case: Path, layout: str) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(case, Path(scratch, case.name))
        try:
            train(singa, folder, LAYOUTS[layout])
            compare(case, folder / "workspace")
        except (MismatchError, OSError, subprocess.TimeoutExpired) as error:
            print(f"{case.name} [{layout}]: {error}", flush=True)
            return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("singa", type=Path)
    parser.add_argument("globs", nargs="*", default=["*"], help="names of cases")
    parser.add_argument("--layouts", nargs="+", choices=LAYOUTS, default=CPU_LAYOUTS)
    args = parser.parse_args()
    jobs = {job for glob in args.globs for job in CASES.glob(f"{glob}/job.conf")}
    results = [
        passes(args.singa.resolve(), job.parent, layout)
        for job in sorted(jobs)
        for layout in args.layouts
    ]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    sys.exit(not results or not all(results))


if __name__ == "__main__":
    main()
