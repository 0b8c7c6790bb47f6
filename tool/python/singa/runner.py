"""Writes the jobs of one model, and runs singa on them."""

import os
import re
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

from singa.flags import ScriptFlags
from singa.job import Job, Paths
from singa.layers import Layer, Loss, Names
from singa.message import Message, as_list
from singa.program import (
    InputError,
    PathName,
    RunError,
    find_program,
    run_job,
    scratch_folder,
)
from singa.results import (
    Predictions,
    Results,
    read_input_metadata,
    read_metrics,
    read_predictions,
    read_test_log,
)
from singa.training import Cluster, Optimizer
from singa.wiring import wire


class Runner:
    """Its methods change the Job that they get.

    `model` names the trained model's files, or is None for the one in the workspace.
    """

    def __init__(self, name: str, alg: str, flags: ScriptFlags, label_layer: bool) -> None:
        self.layers: list[Layer] = []
        self.loss: Layer | None = None
        self._flags = flags
        self._label_layer = label_layer
        self._settings = Message("JobProto", name=name, train_one_batch={"alg": alg})
        # What training last left in each workspace.
        self._own_checkpoints: dict[Path, set[tuple[str, int]]] = {}
        self.configure(None, Cluster())

    def configure(self, optimizer: Optimizer | None, cluster: Cluster) -> None:
        self._settings.update(updater=optimizer and optimizer.message, cluster=cluster.message)
        if not cluster.message.get("workspace"):
            folder = re.sub(r"[^\w-]", "_", self._settings.get("name") or "job")[:100]
            self._settings.block("cluster").update(workspace=f"workspace/{folder}")

    @property
    def workspace(self) -> Path:
        return Path(self._settings.block("cluster").get("workspace"))

    def job_text(self, job: Job, folder: Path, saved_phases: Sequence[str]) -> str:
        """The arrays of `saved_phases` are written to `folder`."""
        if not self.layers:
            raise ValueError("the model has no layers; add() some")
        job.place_arrays(folder, saved_phases)
        for data in job.inputs.values():
            data.complete(self._is_regression(), any(loss.is_yes_or_no for loss in self._losses()))
        layers = wire(
            [data.layer for data in job.inputs.values()],
            self.layers,
            self.loss,
            label_layer=self._label_layer,
            test_accuracy=job.test_accuracy,
        )
        whole = deepcopy(self._settings)
        whole.update(**job.fields.fields(), neuralnet={"layer": layers})
        return "".join(f"{line}\n" for line in whole.lines())

    def train(self, job: Job) -> Results:
        if self._settings.get("updater") is None:
            raise ValueError("training needs an optimizer; call compile(SGD(), ...) first")
        flags = ["-resume"] if job.resume or self._flags.resume else []
        try:
            with scratch_folder() as scratch:
                self._run(job, scratch, flags, saved_phases=list(job.inputs))
        except (KeyboardInterrupt, RunError):  # What it has saved can still be used.
            self._own_checkpoints.pop(self.workspace, None)
            raise
        self._own_checkpoints[self.workspace] = self._checkpoints()
        return read_metrics(self.workspace)

    def test(self, job: Job, model: Paths | None) -> Results:
        with scratch_folder() as scratch:
            self._select(model, job, scratch)
            return read_test_log(self._run(job, scratch, ["-test"], saved_phases=["test"]))

    def predict(self, job: Job, model: Paths | None) -> Predictions:
        """For the job's test data."""
        with scratch_folder() as scratch:
            self._select(model, job, scratch)
            job.place_arrays(scratch, saved_phases=["test"])
            paths = as_list(job.inputs["test"].options.get("path") or [])
            if len(paths) != 1:
                raise ValueError(f"predict() reads one path, but the data has {len(paths)}")
            output = scratch / "predictions.csv"
            self._run(job, scratch, [f"-predict={paths[0]}", f"-output={output}"], saved_phases=())
            of_table = job.inputs["test"].layer.get("type") == "kCSVInput"
            return read_predictions(
                output, of_table, self._is_regression(), lambda: self._first_target(job, scratch)
            )

    def classes(self, job: Job, model: Paths | None) -> list[str]:
        """In the order of the outputs. Empty unless the model has learnt classes."""
        with scratch_folder() as scratch:
            self._select(model, job, scratch)
            metadata = self._metadata(job, scratch)
        if metadata.get("label_kind") != "class_number" or metadata["class_names"]:
            return list(metadata.get("class_names", []))
        # The net may have outputs for numbers that the data lacks.
        layers = [message for layer in self.layers for message in layer.expand(Names())]
        dense = [conf for layer in layers if (conf := layer.get("innerproduct_conf"))]
        outputs = max(metadata["outputs"], dense[-1].get("num_output") if dense else 0)
        return [str(number) for number in range(outputs)]

    def export(self, job: Job, model: Paths | None, path: PathName) -> None:
        with scratch_folder() as scratch:
            self._select(model, job, scratch)
            self._run(job, scratch, [f"-export={os.fspath(path)}"], saved_phases=())

    def _metadata(self, job: Job, scratch: Path) -> dict[str, Any]:
        path = scratch / "model.safetensors"
        self._run(job, scratch, [f"-export={path}"], saved_phases=())
        return read_input_metadata(path)

    def _first_target(self, job: Job, scratch: Path) -> str:
        columns = self._metadata(job, scratch).get("columns", {})
        is_named = columns.get("names") and columns["labels"]
        return str(columns["names"][columns["labels"][0]]) if is_named else ""

    def _losses(self) -> list[Loss]:
        return [layer for layer in (*self.layers, self.loss) if isinstance(layer, Loss)]

    def _is_regression(self) -> bool:
        return any(loss.is_regression for loss in self._losses())

    def _checkpoints(self) -> set[tuple[str, int]]:
        files = self.workspace.glob("checkpoint/*")
        return {(file.name, file.lstat().st_mtime_ns) for file in files}

    def _select(self, model: Paths | None, job: Job, scratch: Path) -> None:
        job.fields.update(checkpoint_path=model or None)
        if model:  # A checkpoint in the workspace would win.
            job.fields.update(cluster=self._settings.get("cluster"))
            job.fields.block("cluster").update(workspace=scratch / "workspace")
        elif (own := self._own_checkpoints.get(self.workspace)) and own != self._checkpoints():
            raise InputError(
                f'the checkpoints in "{self.workspace}" have changed since this model was trained. '
                "Give each model a workspace of its own, or name a file in checkpoint_path"
            )

    def _run(self, job: Job, scratch: Path, flags: list[str], saved_phases: Sequence[str]) -> str:
        program = find_program(job.execpath)
        job_file = scratch / "job.conf"
        job_file.write_text(self.job_text(job, scratch, saved_phases), encoding="utf-8")
        if self._flags.singa_conf:
            flags = [*flags, f"-singa_conf={self._flags.singa_conf}"]
        return run_job(program, job_file, flags)
