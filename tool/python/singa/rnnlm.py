"""The layers of examples/rnnlm. A model that has them needs that program as its `execpath`."""

from typing import Any

from singa.layers import Layer, Names
from singa.message import Message, distribute
from singa.parameter import Parameter, take_param


def data_options() -> Message:
    types = {"path": "string", "max_window": "int32", "backend": "string"}
    return Message("[data_conf]", types)


class _RnnlmLayer(Layer):
    """Its weights are wN, with the numbers that come next."""

    def __init__(self, user_type: str, weights: list[Message], fields: dict[str, Any]) -> None:
        self._layer = Message("LayerProto", user_type=user_type, param=weights)
        self._stem = user_type.removeprefix("k").lower()
        distribute(type(self).__name__, fields, self._layer)

    def expand(self, names: Names) -> list[Message]:
        layers = super().expand(names)
        for weight in layers[0].get("param"):
            names.number += 1
            weight.set_defaults(name=f"w{names.number}")
        return layers


def _weight(given: Parameter | None, fields: dict[str, Any]) -> Message:
    return take_param("w_", given or Parameter(init="uniform", scale=0.3), "uniform", fields)


class Embedding(_RnnlmLayer):
    """A vector of `out_dim` values for each of `in_dim` words."""

    def __init__(
        self, in_dim: int, out_dim: int, w_param: Parameter | None = None, **fields: Any
    ) -> None:
        super().__init__("kEmbedding", [_weight(w_param, fields)], fields)
        types = {"vocab_size": "int32", "word_dim": "int32"}
        self._layer.extend(Message("[embedding_conf]", types, vocab_size=in_dim, word_dim=out_dim))


class RNNLM(_RnnlmLayer):
    """The recurrent layer. It is as wide as the embedding, so `dim` is unused."""

    def __init__(self, dim: int, w_param: Parameter | None = None, **fields: Any) -> None:
        super().__init__("kHidden", [_weight(w_param, fields)], fields)


class UserLossRNNLM(_RnnlmLayer):
    """The loss over `vocab_size` words in `nclass` classes."""

    def __init__(self, *, nclass: int, vocab_size: int, **fields: Any) -> None:
        weight = _weight(None, fields)
        super().__init__("kLoss", [weight, weight], fields)
        types = {"nclass": "int32", "vocab_size": "int32"}
        self._layer.extend(Message("[loss_conf]", types, nclass=nclass, vocab_size=vocab_size))
