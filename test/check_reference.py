#!/usr/bin/env python3
"""Train the reference cases and compare every loss and final parameter.

A layout changes only how the work is done, so each must give the recorded numbers.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from e2e.formats import read_metrics, read_tensors

CASES = Path(__file__).resolve().parent / "reference"
TOLERANCE = 2e-4  # Of a loss, or of a parameter's largest value.
TIME_LIMIT_S = 60
ONE_WORKER = "cluster { nworkers_per_group: 1 nworkers_per_procs: 1 }"
LAYOUTS = {
    "single": "threads: 1",
    "threads": "threads: 3",
    "reference_kernels": "cpu_kernels: kReference",
    "fast_convolution": "fast_convolution: true",
}


class MismatchError(Exception):
    pass


def train(singa: Path, folder: Path, layout: str) -> None:
    run = subprocess.run(
        [singa, "-conf", "job.conf", "-override", f"{LAYOUTS[layout]} {ONE_WORKER}"],
        cwd=folder,
        text=True,
        capture_output=True,
        timeout=TIME_LIMIT_S,
        check=False,
    )
    if run.returncode:
        raise MismatchError(f"exit status {run.returncode}: {run.stderr[-300:]}")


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
            train(singa, folder, layout)
            compare(case, folder / "workspace")
        except (MismatchError, OSError, subprocess.TimeoutExpired) as error:
            print(f"{case.name} [{layout}]: {error}", flush=True)
            return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("singa", type=Path)
    parser.add_argument("globs", nargs="*", default=["*"], help="names of cases")
    parser.add_argument("--layouts", nargs="+", choices=LAYOUTS, default=LAYOUTS)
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
