"""Turns a model's chain of layers into the layers of a job."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from singa.layers import Accuracy, Layer, Loss, Names
from singa.message import Message, choose
from singa.rnnlm import UserLossRNNLM


def loss_layer(loss: str | None, topk: int, fields: dict[str, Any]) -> Layer | None:
    """For the arguments of compile()."""
    if loss is None:
        if fields:
            raise TypeError(f"compile() has no argument {next(iter(fields))!r} without a loss")
        return None
    losses = {
        "categorical_crossentropy": "softmaxloss",
        "binary_crossentropy": "sigmoidloss",
        "mean_squared_error": "euclideanloss",
        "mean_absolute_error": "absoluteloss",
        "huber": "huberloss",
        "user_loss_rnnlm": None,
    }
    if lossname := choose("loss", loss, losses):
        return Loss(lossname, topk, **fields)
    if "in_dim" not in fields:
        raise TypeError(f"the loss {loss!r} needs in_dim, the size of the vocabulary")
    return UserLossRNNLM(vocab_size=fields.pop("in_dim"), **fields)


def _reads_labels(layer: Message) -> bool:
    losses = ("kSoftmaxLoss", "kSigmoidLoss", "kEuclideanLoss", "kAbsoluteLoss", "kHuberLoss")
    return layer.get("type") in (*losses, "kAccuracy") or layer.get("user_type") == "kLoss"


def _append_loss(chain: list[Message], loss: Message) -> None:
    """A cross-entropy computes the probabilities itself, so it replaces a final layer that does."""
    last = max((i for i, each in enumerate(chain) if each.get("type") != "kAccuracy"), default=0)
    activation = chain[last].get("activation_conf")
    is_sigmoid = activation is not None and activation.get("type") == "SIGMOID"
    if loss.get("type") == ("kSigmoidLoss" if is_sigmoid else f"{chain[last].get('type')}Loss"):
        loss.update(name=chain.pop(last).get("name"))
    chain.append(loss)


def wire(
    inputs: Sequence[Message],
    layers: Sequence[Layer],
    loss: Layer | None,
    *,
    label_layer: bool,
    test_accuracy: bool,
) -> list[Message]:
    """Each layer reads the one before, and a loss or an accuracy the labels too.

    `inputs` has a layer for each phase. They all get the name of the first.
    """
    names = Names()
    net = deepcopy(list(inputs))
    source = labels = (net[0].get("name") if net else None) or names.make("data")
    for layer in net:
        layer.update(name=source)
    if label_layer:
        labels = names.make("label")
        net.append(Message("LayerProto", name=labels, type="label", srclayers=source))

    chain = [message for layer in layers for message in layer.expand(names)]
    if loss is not None:
        _append_loss(chain, *loss.expand(names))
    # The accuracy goes before the loss, to read the scores. A sigmoid loss reports its own.
    if test_accuracy and chain[-1].get("type") != "kSigmoidLoss":
        chain[-1:-1] = Accuracy(include="test").expand(names)

    for layer, following in zip(chain, [*chain[1:], None]):
        sources = [source]
        if _reads_labels(layer):
            sources.append(labels)
        elif layer.get("type") == "kRBMVis" and following:
            sources.append(following.get("name"))
        layer.set_defaults(srclayers=sources)
        if layer.get("type") != "kAccuracy":
            source = layer.get("name")
    return net + chain
