"""All that a script needs: `from singa.model import *`."""

from singa.chain import Energy, Sequential
from singa.data import Data, Store
from singa.layers import (
    LRN2D,
    RGB,
    Accuracy,
    Activation,
    AvgPooling2D,
    BatchNormalization,
    Convolution2D,
    Dense,
    Dropout,
    Layer,
    Loss,
    MaxPooling2D,
)
from singa.parameter import Parameter
from singa.program import InputError, RunError
from singa.results import Predictions
from singa.rnnlm import RNNLM, Embedding, UserLossRNNLM
from singa.stacks import RBM, Autoencoder
from singa.training import SGD, AdaGrad, Adam, Cluster

__all__ = [
    "LRN2D",
    "RBM",
    "RGB",
    "RNNLM",
    "SGD",
    "Accuracy",
    "Activation",
    "AdaGrad",
    "Adam",
    "Autoencoder",
    "AvgPooling2D",
    "BatchNormalization",
    "Cluster",
    "Convolution2D",
    "Data",
    "Dense",
    "Dropout",
    "Embedding",
    "Energy",
    "InputError",
    "Layer",
    "Loss",
    "MaxPooling2D",
    "Parameter",
    "Predictions",
    "RunError",
    "Sequential",
    "Store",
    "UserLossRNNLM",
]
