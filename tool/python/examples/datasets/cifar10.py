"""CIFAR-10 as kvfiles in examples/cifar10, under the current directory."""

from collections.abc import Sequence

from singa.model import Data, Store


def load_data(
    workspace: str | None = None,
    backend: str = "kvfile",
    batchsize: int = 64,
    random: int = 5000,
    shape: Sequence[int] = (3, 32, 32),
    std: float = 127.5,
    mean: float = 127.5,
) -> tuple[Data, Data, str]:
    """The training data, the test data and the workspace.

    The mean image is subtracted, so `std` and `mean` are unused.
    """
    folder = "examples/cifar10"
    mean_file = f"{folder}/image_mean.bin"
    store = Store(backend=backend, batchsize=batchsize, shape=shape, mean_file=mean_file)
    train = Data("recordinput", conf=store, path=f"{folder}/train_data.bin", random_skip=random)
    test = Data("recordinput", "test", conf=store, path=f"{folder}/test_data.bin")
    return train, test, workspace or folder
