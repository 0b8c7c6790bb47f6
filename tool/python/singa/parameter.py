"""How a layer's weight or bias is named, initialised and trained."""

from copy import deepcopy
from typing import Any

from singa.message import Message, distribute

_INIT_DEFAULTS: dict[str, dict[str, float]] = {
    "kUniform": {"low": -0.05, "high": 0.05},
    "kGaussian": {"mean": 0, "std": 0.01},
    "kConstant": {"value": 0},
}


class Parameter:
    """A description, of which each layer takes a copy. All arguments are keywords.

    name, level: the key in checkpoints, and a number that is appended to it.
    lr, wd: factors on the learning rate and on the weight decay.
    init: 'uniform' (within `scale`, 0.05, or from `low` to `high`), 'gaussian'
        (`mean` 0, `std` 0.01), 'constant' (`value` 0), another InitMethod, or 'none'
        for singa's own choice. Without it, uniform from -1 to 1.
    share_from: the name of the parameter whose values it uses.
    """

    def __init__(self, **fields: Any) -> None:
        self._param = Message("ParamProto", init={"type": "uniform"})
        self.update(**fields)

    def update(self, **fields: Any) -> "Parameter":
        """Changes what later layers get. A new `init` starts from its own defaults."""
        param = deepcopy(self._param)
        if (init := fields.pop("init", None)) is not None:
            param.update(init=None if init == "none" else _initialiser(init))
        if (scale := fields.pop("scale", None)) is not None:
            scale = Message("ParamGenProto", high=scale).get("high")
            fields = {"low": -scale, "high": scale} | fields
        if (level := fields.pop("level", None)) is not None:
            if not (name := fields.get("name") or param.get("name")):
                raise ValueError("level is appended to the name, so Parameter() needs that too")
            fields["name"] = f"{name}{level}"
        for short in ("lr", "wd"):
            if short in fields:
                fields[f"{short}_scale"] = fields.pop(short)
        initialiser = param.get("init") or Message("ParamGenProto")
        distribute("Parameter", fields, initialiser, param)
        if initialiser.fields() and param.get("init") is None:
            raise ValueError(f"{', '.join(initialiser.fields())} needs an init other than 'none'")
        self._param = param
        return self

    def message(self) -> Message:
        param = deepcopy(self._param)
        if param.get("share_from"):  # The owner's count.
            param.update(init=None, lr_scale=None, wd_scale=None)
        return param


def _initialiser(init: str) -> Message:
    initialiser = Message("ParamGenProto", type=init)
    initialiser.update(**_INIT_DEFAULTS.get(initialiser.get("type"), {}))
    return initialiser


def take_param(prefix: str, given: Parameter | None, init: str, fields: dict[str, Any]) -> Message:
    """`given`, or else one with this `init`, changed by the keywords such as w_std.

    `prefix` is "w_" or "b_". Those keywords are taken out of `fields`.
    """
    if given is not None and not isinstance(given, Parameter):
        raise TypeError(f"{prefix}param is {given!r}, but must be a Parameter")
    own = [name for name in fields if name.startswith(prefix)]
    changes = {name.removeprefix(prefix): fields.pop(name) for name in own}
    return (deepcopy(given) or Parameter(init=init)).update(**changes).message()


def take_weight_and_bias(
    init: str | None, w_param: Parameter | None, b_param: Parameter | None, fields: dict[str, Any]
) -> list[Message]:
    """singa's own weights, or Gaussian ones if keywords shape them, and a bias of zeros.

    `init` sets both.
    """
    is_shaped = fields.keys() & {"w_mean", "w_std", "w_value"}
    return [
        take_param("w_", w_param, init or ("gaussian" if is_shaped else "none"), fields),
        take_param("b_", b_param, init or "constant", fields),
    ]
