"""MNIST as kvfiles in examples/mnist, under the current directory."""

from typing import Any

from singa.model import Data, Store


def load_data(
    workspace: str | None = None,
    backend: str = "kvfile",
    nb_rbm: int = 0,
    checkpoint_steps: int = 0,
    **store_fields: Any,
) -> tuple[Data, Data, str]:
    """The training data, the test data and the workspace.

    With `checkpoint_steps`, training starts from that step of the RBMs below number `nb_rbm`.
    """
    checkpoints = [
        f"examples/rbm/rbm{level}/checkpoint/step{checkpoint_steps}-worker0"
        for level in range(nb_rbm - 1, 0, -1)
        if checkpoint_steps
    ]
    store = Store(backend=backend, **{"shape": 784} | store_fields)
    folder = "examples/mnist"
    train = Data("recordinput", "train", checkpoints, store, path=f"{folder}/train_data.bin")
    test = Data(
        "recordinput", "test", None, store, path=f"{folder}/test_data.bin", random_skip=None
    )
    return train, test, workspace or folder
