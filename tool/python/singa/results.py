"""Reads what a run of singa leaves."""

import csv
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# By step, then by metric: 'loss' and 'acc' of training, 'val_loss', 'test_acc' and so on.
Results = dict[int, dict[str, float]]

_PREFIXES = {"train": "", "validation": "val_", "test": "test_"}
_NOT_METRICS = ("step", "phase", "group", "time", "layers")
_SHORT_NAMES = {"accuracy": "acc", "Loss": "loss", "Squared Error": "loss"}
_SCORE_LINE = re.compile(
    r'^I\d{4} [^]]*]    (\w+)(?: of ".*")? +(\S+?)(%?)  \((?:no better than )?guessing: ',
    re.MULTILINE,
)


def read_metrics(workspace: Path) -> Results:
    """Those of the first worker group."""
    results: Results = {}
    with (workspace / "metrics.jsonl").open(encoding="utf-8") as lines:
        for record in map(json.loads, lines):
            if record["group"] != 0:
                continue
            results.setdefault(record["step"], {}).update(
                (_PREFIXES[record["phase"]] + _SHORT_NAMES.get(name, name), value)
                for name, value in record.items()
                if name not in _NOT_METRICS and not name.startswith("guessing_")
            )
    return results


def read_test_log(log: str) -> Results:
    """-test writes no file, so its figures come from the log, as it rounds them.

    They stand under the model's step, or under 0 if the log does not tell that.
    """
    metrics: dict[str, float] = {}
    for line in re.findall(r"^E\d{4} [^]]*]    (.*)", log, re.MULTILINE):
        for label, value in re.findall(r"(?:^|, )(.+?) = (-?[\d.]+)", line):
            metrics.setdefault(f"test_{_SHORT_NAMES.get(label, label)}", float(value))
    for name, value, percent in _SCORE_LINE.findall(log):
        score = round(float(value) / 100, 6) if percent else float(value)
        metrics.setdefault(f"test_{_SHORT_NAMES.get(name, name)}", score)
    steps = re.findall(r"Taking the best model \(step (\d+)", log) or re.findall(
        r"Load from checkpoint file .*\bstep(\d+)[^/\n]*$", log, re.MULTILINE
    )
    return {int(steps[-1]) if steps else 0: metrics}


@dataclass
class Predictions:
    """What -predict wrote, with an entry for each sample in the order of the input."""

    columns: list[str]  # The classes, or the names of the values.
    values: list[list[float]]
    classes: list[str]  # The likeliest, at the last time step. Empty unless the model classifies.
    files: list[str]  # Empty unless the samples are images.
    ids: dict[str, list[str]] = field(default_factory=dict)  # A table's id columns, by name.


def _text(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking it for a formula."""
    return re.sub(r"\A'(?=\s*[-+=@])", "", cell)


def read_predictions(
    path: Path, of_table: bool, regression: bool, first_target: Callable[[], str]
) -> Predictions:
    """The arguments tell singa's own columns from ids and targets that have their names."""
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        header, *rows = csv.reader(file)
    guesses: Sequence[int] = ()
    if not regression and "prediction@1" in header:  # One for each time step.
        first = header.index("prediction@0")
        guesses = range(first, len(header), header.index("prediction@1") - first)
    elif not regression:  # Unlike an id or a class of that name, it names the columns after it.
        places = [i for i, name in enumerate(header) if name == "prediction"]
        guesses = [i for i in places if {row[i] for row in rows} <= {*header[i + 1 :]}][-1:]
    start = guesses[0] if guesses else int(header[0] == "file" and not of_table)
    if of_table and not guesses and len(header) > 1:
        name = "value1" if "value1" in header else first_target()
        start = next((i for i, own in enumerate(header) if _text(own) in (name, f"{name}@0")), 0)
    numbers = [i for i in range(start, len(header)) if i not in guesses]
    ids = {_text(header[i]): [_text(row[i]) for row in rows] for i in range(start)}
    return Predictions(
        columns=[_text(header[i]) for i in numbers],
        values=[[float(row[i]) for i in numbers] for row in rows],
        classes=[_text(row[guesses[-1]]) for row in rows if guesses],
        files=[] if of_table else ids.pop("file", []),
        ids=ids,
    )


def read_input_metadata(model: Path) -> dict[str, Any]:
    """What an exported .safetensors file keeps of its first input. Empty if it has nothing."""
    with model.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
    inputs = json.loads(header["__metadata__"].get("singa.data_facts", "{}"))
    return next(iter(inputs.values()), {})
