"""What the calls of a script have said about a run, apart from the model's layers."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from singa.data import Data, Samples, input_for
from singa.message import Message, distribute
from singa.program import PathName

Paths = PathName | Sequence[PathName]

_MOST_STEPS = 2**31 - 1
# The fields that come from the model, and the calls that set them.
_NOT_KEYWORDS = {"neuralnet": "add()", "updater": "compile()", "cluster": "compile()"}


@dataclass
class Job:
    fields: Message = field(default_factory=lambda: Message("JobProto"))
    inputs: dict[str, Data] = field(default_factory=dict)  # By phase.
    execpath: PathName = ""
    resume: bool = False
    test_accuracy: bool = False

    def copy(self) -> "Job":
        """It shares the values of the arrays and tables."""
        shared = [
            each for data in self.inputs.values() for each in (data.table, *data.arrays.values())
        ]
        return deepcopy(self, {id(each): each for each in shared})

    def add_input(self, phase: str, samples: Samples) -> Data:
        self.inputs[phase] = input_for(phase, samples, self.inputs.get("train"))
        return self.inputs[phase]

    def configure(self, caller: str, keywords: Mapping[str, Any], data: Data) -> None:
        """Gives a call's keywords to the job, or else to the options of its data."""
        fields = {name: value for name, value in keywords.items() if value is not None}
        for name in fields.keys() & _NOT_KEYWORDS:
            raise TypeError(f"{caller}() has no argument {name!r}; {_NOT_KEYWORDS[name]} sets it")
        if "alg" in fields:
            self.fields.block("train_one_batch").update(alg=fields.pop("alg"))
        for keyword, name in (("device", "gpu"), ("batch_size", "batchsize")):
            if keyword in fields:
                fields[name] = fields.pop(keyword)
        self.execpath = fields.pop("execpath", "") or self.execpath
        distribute(caller, fields, self.fields, data.options)
        # In a job file the field does nothing.
        self.resume |= bool(self.fields.get("resume"))
        self.fields.update(resume=None)

    def schedule_training(self, steps: int) -> None:
        """Ten reports and validations, or one an epoch, unless the keywords say otherwise."""
        if steps:
            self.fields.update(train_steps=steps)
        steps = self.fields.get("train_steps") or 0
        period = None
        if self.fields.get("epochs") is not None:
            if steps:
                raise ValueError("epochs counts passes and nb_epoch steps; give only one of them")
        elif steps < 1:
            raise ValueError(
                f"nb_epoch is {steps}, but counts the steps and must be at least 1; or give epochs"
            )
        else:
            period = max(steps // 10, 1)
        self.fields.set_defaults(disp_freq=period)
        if "val" in self.inputs or self.inputs["train"].options.get("validation_share"):
            self.fields.set_defaults(validate_freq=period, validate_steps=-1)

    def schedule_final_test(self) -> None:
        if self.fields.get("test_freq") is None:
            steps = self.fields.get("train_steps") or _MOST_STEPS
            self.fields.set_defaults(test_freq=steps, test_after=steps)

    def place_arrays(self, folder: Path, saved_phases: Sequence[str]) -> None:
        for phase, data in self.inputs.items():
            data.place_arrays(folder / phase, save=phase in saved_phases)
