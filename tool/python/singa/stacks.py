"""Stacked RBMs, and the autoencoder that they pretrain.

Level I of a stack has the weights wI, the visible bias bI and the hidden bias bI2.
Each finds the lower levels under these names in the checkpoints of its data.
"""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from singa.layers import Dense, Layer, Names
from singa.message import Message, as_list, choose
from singa.parameter import Parameter, take_weight_and_bias


def _widths(argument: str, value: int | Sequence[int]) -> list[int]:
    if widths := as_list(value):
        return widths
    raise ValueError(f"{argument} is empty, but needs a width for each level")


def _encoder(level: int, width: int, activation: str | None, **fields: Any) -> Dense:
    weight, bias = (Parameter(name=name, init="none") for name in (f"w{level}", f"b{level}2"))
    return Dense(width, activation, None, weight, bias, **fields)


def _expand_all(layers: Sequence[Layer], names: Names) -> list[Message]:
    return [message for layer in layers for message in layer.expand(names)]


class RBM(Layer):
    """An RBM with the last width of `out_dim`, on frozen layers with the others.

    `sampling='gaussian'` makes its hidden units linear.
    """

    def __init__(
        self,
        out_dim: int | Sequence[int],
        w_param: Parameter | None = None,
        b_param: Parameter | None = None,
        sampling: str | None = None,
        **fields: Any,
    ) -> None:
        *lower, width = _widths("out_dim", out_dim)
        self._below = [_encoder(i, each, "sigmoid") for i, each in enumerate(lower, start=1)]
        level = len(lower) + 1

        weight, bias = take_weight_and_bias(None, w_param, b_param, fields)
        weight.update(name=f"w{level}")
        bias.update(name=f"b{level}")
        super().__init__("rbmvis", name="RBMVis", param=[weight, bias])
        self._configure("rbm_conf", fields, hdim=width)

        tied = Parameter(name=f"w{level}_", share_from=f"w{level}").message()
        hidden_bias = Parameter(name=f"b{level}2", init="constant", wd=0).message()
        self._hidden = deepcopy(self._layer)
        self._hidden.update(name="RBMHid", type="rbmhid", param=[tied, hidden_bias])
        if sampling is not None:
            gaussian = choose("sampling", sampling, {"gaussian": True})
            self._hidden.block("rbm_conf").update(gaussian=gaussian)

    def expand(self, names: Names) -> list[Message]:
        return [*_expand_all(self._below, names), deepcopy(self._layer), deepcopy(self._hidden)]


class Autoencoder(Layer):
    """Dense layers with the widths `hid_dim`, and back to `out_dim`. They all get `fields`.

    With `param_share`, the code is linear and the way back has the same weights,
    transposed. Without, it is a plain stack that ends in `out_dim`.
    """

    def __init__(
        self,
        hid_dim: int | Sequence[int],
        out_dim: int,
        activation: str | None = None,
        param_share: bool = True,
        **fields: Any,
    ) -> None:
        widths = _widths("hid_dim", hid_dim)
        if not param_share:
            self._stack = [Dense(width, activation, **fields) for width in (*widths, out_dim)]
            return
        self._stack = [
            _encoder(level, width, activation if level < len(widths) else None, **fields)
            for level, width in enumerate(widths, start=1)
        ]
        for level, width in reversed(list(enumerate([out_dim, *widths[:-1]], start=1))):
            tied = Parameter(name=f"w{level}_", share_from=f"w{level}")
            bias = Parameter(name=f"b{level}", init="none")
            self._stack.append(Dense(width, activation, None, tied, bias, transpose=True, **fields))

    def expand(self, names: Names) -> list[Message]:
        return _expand_all(self._stack, names)
