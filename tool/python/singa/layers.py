"""The layers of a chain.

A keyword that a layer does not list is a field of its options in the job, such as
`bias_term`, or else of the layer itself, such as `name` or `partition_dim`.
"""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from singa.message import Message, as_list, choose, distribute
from singa.parameter import Parameter, take_weight_and_bias
from singa.program import PathName

Size = int | Sequence[int]  # For both axes, or (x, y).


class Names:
    """Numbers the layers of one net as SINGA 0.3 did, since checkpoints go by these names."""

    def __init__(self) -> None:
        self.number = 0
        self._taken: set[str] = set()

    def make(self, stem: str) -> str:
        name = first = f"{stem}{self.number}"
        copies = 1
        while name in self._taken:
            copies += 1
            name = f"{first}_{copies}"
        self._taken.add(name)
        return name


class Layer:
    """A layer of any type, as in Layer('gru', gru_conf={'dim_hidden': 64})."""

    def __init__(self, type: str, **fields: Any) -> None:
        self._layer = Message("LayerProto", type=type)
        self._stem = type
        self._configure(None, fields)

    def _configure(self, block: str | None, fields: dict[str, Any], **options: Any) -> None:
        """Fills the block of options of this name, and gives `fields` to it or the layer."""
        targets = [self._layer]
        if block:
            if unset := [name for name, value in options.items() if value is None]:
                raise TypeError(f"{unset[0]} is None, but {type(self).__name__}() needs a value")
            self._layer.block(block).update(**options)
            targets.insert(0, self._layer.block(block))
        distribute(type(self).__name__, fields, *targets)

    def expand(self, names: Names) -> list[Message]:
        """The named layers that it puts into a job. Unless they say so, each reads the last."""
        layer = deepcopy(self._layer)
        layer.set_defaults(name=names.make(self._stem))
        return [layer]


class Activation(Layer):
    """'relu', 'sigmoid', 'tanh', 'stanh' or 'softmax'."""

    def __init__(self, activation: str = "stanh", **fields: Any) -> None:
        types = dict.fromkeys(("relu", "sigmoid", "tanh"), "activation")
        kind = choose("activation", activation, types | {"stanh": "stanh", "softmax": "softmax"})
        super().__init__(kind)
        self._stem = activation
        self._configure("activation_conf" if activation in types else None, fields, type=activation)


class _WeightedLayer(Layer):
    """Raises the number N, calls its parameters wN and bN, and may end in an activation."""

    def __init__(self, type: str, stem: str, activation: str | None, params: list[Message]) -> None:
        super().__init__(type, param=params)
        self._stem = stem
        self._activation = None if activation is None else Activation(activation)

    def _configure(self, block: str | None, fields: dict[str, Any], **options: Any) -> None:
        if not fields.pop("bias_term", True):  # In a job, one param means no bias.
            del self._layer.get("param")[1:]
        super()._configure(block, fields, **options)

    def expand(self, names: Names) -> list[Message]:
        names.number += 1
        layers = super().expand(names)
        for letter, param in zip("wb", layers[0].get("param")):
            param.set_defaults(name=f"{letter}{names.number}")
        return layers + (self._activation.expand(names) if self._activation else [])


class Dense(_WeightedLayer):
    """An inner product. The size of its input follows from the net, so `input_dim` is unused."""

    def __init__(
        self,
        output_dim: int,
        activation: str | None = None,
        init: str | None = None,
        w_param: Parameter | None = None,
        b_param: Parameter | None = None,
        input_dim: int | None = None,
        **fields: Any,
    ) -> None:
        params = take_weight_and_bias(init, w_param, b_param, fields)
        super().__init__("innerproduct", "layer", activation, params)
        self._configure("innerproduct_conf", fields, num_output=output_dim)


def _axes(**sizes: Size) -> dict[str, Any]:
    """kernel=3 stays, and kernel=(3, 5) becomes kernel_x and kernel_y."""
    options = {}
    for name, size in sizes.items():
        match as_list(size):
            case [both]:
                options[name] = both
            case [x, y]:
                options |= {f"{name}_x": x, f"{name}_y": y}
            case _:
                raise ValueError(f"{name} is {size!r}, but must be an int or (x, y)")
    return options


class Convolution2D(_WeightedLayer):
    """As in SINGA 0.3, its parameters are wN and bN whatever `w_param` and `b_param` are called."""

    def __init__(
        self,
        nb_filter: int,
        kernel: Size,
        stride: Size = 1,
        pad: Size = 0,
        init: str | None = None,
        w_param: Parameter | None = None,
        b_param: Parameter | None = None,
        activation: str | None = None,
        **fields: Any,
    ) -> None:
        params = take_weight_and_bias(init, w_param, b_param, fields)
        for param in params:
            param.update(name=None)
        super().__init__("cconvolution", "conv", activation, params)
        window = _axes(kernel=kernel, stride=stride, pad=pad)
        self._configure("convolution_conf", fields, num_filters=nb_filter, **window)


class _Pooling(Layer):
    _method: str

    def __init__(
        self, pool_size: Size, stride: Size = 1, ignore_border: bool = True, **fields: Any
    ) -> None:
        super().__init__("cpooling")
        self._stem = "pool"
        window = _axes(kernel=pool_size, stride=stride, pad=0 if ignore_border else 1)
        self._configure("pooling_conf", fields, pool=self._method, **window)


class MaxPooling2D(_Pooling):
    """The largest value of each window. Without `ignore_border`, the image is padded by 1."""

    _method = "max"


class AvgPooling2D(_Pooling):
    """The mean of each window. Without `ignore_border`, the image is padded by 1."""

    _method = "avg"


class LRN2D(Layer):
    """Local response normalisation over `size` channels."""

    def __init__(
        self, size: int, alpha: float = 1, beta: float = 0.75, knorm: float = 1, **fields: Any
    ) -> None:
        super().__init__("lrn")
        self._stem = "norm"
        self._configure("lrn_conf", fields, local_size=size, alpha=alpha, beta=beta, knorm=knorm)


class BatchNormalization(Layer):
    def __init__(self, **fields: Any) -> None:
        super().__init__("batchnorm", **fields)


class Dropout(Layer):
    def __init__(self, ratio: float = 0.5, **fields: Any) -> None:
        super().__init__("dropout")
        self._configure("dropout_conf", fields, dropout_ratio=ratio)


class RGB(Layer):
    """Parses the images of a 'sharddata' or 'lmdbdata' input."""

    def __init__(self, meanfile: PathName | None = None, **fields: Any) -> None:
        super().__init__("rgbimage")
        self._stem = "rgb"
        self._configure("rgbimage_conf", fields | {"meanfile": meanfile})


class Loss(Layer):
    """A built-in loss, such as 'softmaxloss' or 'euclideanloss'. It also reads the labels."""

    def __init__(self, lossname: str, topk: int = 1, **fields: Any) -> None:
        blocks = {
            "softmaxloss": "softmaxloss_conf",
            "sigmoidloss": "sigmoidloss_conf",
            "euclideanloss": None,
            "absoluteloss": None,
            "huberloss": "huberloss_conf",
        }
        block = choose("lossname", lossname, blocks)
        super().__init__(lossname)
        self._configure(block, fields, **({"topk": topk} if lossname == "softmaxloss" else {}))
        self.is_regression = lossname not in ("softmaxloss", "sigmoidloss")
        self.is_yes_or_no = lossname == "sigmoidloss"


class Accuracy(Layer):
    """Reports on the layer before it, which the next layer reads too."""

    def __init__(self, topk: int = 1, **fields: Any) -> None:
        super().__init__("accuracy")
        self._configure("argsort_conf", fields, topk=topk)
