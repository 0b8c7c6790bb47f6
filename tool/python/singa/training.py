"""How a model is trained: the optimisers, and the layout over workers."""

from collections.abc import Sequence
from typing import Any

from singa.message import Message, choose, distribute
from singa.program import PathName

# For each lr_type: the schedule, its block, and that block's defaults.
_SCHEDULES: dict[str, tuple[str, str | None, dict[str, float]]] = {
    "fixed": ("kFixed", None, {}),
    "step": ("kStep", "step_conf", {"gamma": 0.997, "change_freq": 60}),
    "manual": ("kFixedStep", "fixedstep_conf", {}),
    "linear": ("kLinear", "linear_conf", {"final_lr": 0.1, "change_freq": 10}),
    "cosine": ("kCosine", "cosine_conf", {}),
    "exponential": ("kExponential", "exponential_conf", {}),
    "inverse": ("kInverse", "inverse_conf", {}),
    "inverset": ("kInverseT", "inverset_conf", {}),
}


class Optimizer:
    """An update rule, with the rate `lr` and the weight decay `decay`.

    `lr_type` names a schedule; 'manual' takes each of `step_lr` from its `step` on.
    Other keywords are fields of the updater, of its learning rate or of that schedule.
    """

    _type: str

    def __init__(
        self,
        lr: float = 0.01,
        lr_type: str | None = None,
        decay: float = 0,
        momentum: float = 0,
        step: int | Sequence[int] = 0,
        step_lr: float | Sequence[float] = 0.01,
        **fields: Any,
    ) -> None:
        schedule, block, defaults = choose("lr_type", lr_type or "fixed", _SCHEDULES)
        self.message = Message(
            "UpdaterProto", type=self._type, weight_decay=decay or None, momentum=momentum or None
        )
        rate = self.message.block("learning_rate")
        rate.update(type=schedule, base_lr=lr)
        targets = [self.message, rate]
        if block:
            rate.update(**{block: defaults})
            targets.append(rate.block(block))
        if lr_type == "manual":
            rate.update(base_lr=None, fixedstep_conf={"step": step, "step_lr": step_lr})
        elif (step, step_lr) != (0, 0.01):
            raise ValueError("step and step_lr count only with lr_type='manual'")
        distribute(type(self).__name__, fields, *targets)


class SGD(Optimizer):
    _type = "kSGD"


class AdaGrad(Optimizer):
    _type = "kAdaGrad"


class Adam(Optimizer):
    """Its rate is 0.001 by default."""

    _type = "kAdam"

    def __init__(
        self, lr: float = 0.001, *, beta1: float = 0.9, beta2: float = 0.999, **options: Any
    ) -> None:
        super().__init__(lr, **options)
        self.message.set_defaults(adam_conf={"beta1": beta1, "beta2": beta2})


class Cluster:
    """The folder for the results, and any other field of the job's `cluster`."""

    def __init__(
        self,
        workspace: PathName | None = None,
        nworker_groups: int = 1,
        nserver_groups: int = 1,
        nworkers_per_group: int = 1,
        nservers_per_group: int = 1,
        nworkers_per_procs: int = 1,
        nservers_per_procs: int = 1,
        **fields: Any,
    ) -> None:
        self.message = Message(
            "ClusterProto",
            workspace=workspace,
            nworker_groups=nworker_groups,
            nserver_groups=nserver_groups,
            nworkers_per_group=nworkers_per_group,
            nservers_per_group=nservers_per_group,
            nworkers_per_procs=nworkers_per_procs,
            nservers_per_procs=nservers_per_procs,
        )
        distribute("Cluster", fields, self.message)
