#!/usr/bin/env python3
"""Trains a convolutional net on CIFAR-10's binary version. See --help."""

import sys
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[1])  # So that nothing need be installed.

from examples.image_classifier import (
    make_net,
    parse_arguments,
    require_files,
    train_and_test,
)
from singa.model import Data, Store

EXAMPLE = Path(__file__).resolve().parents[3] / "examples/cifar10"


def main() -> None:
    args = parse_arguments("cifar10", data=EXAMPLE / "data", steps=15000)
    train_files = [args.data / f"data_batch_{number}.bin" for number in range(1, 6)]
    test_file = args.data / "test_batch.bin"
    require_files(
        [*train_files, test_file],
        f"Run {EXAMPLE / 'download.sh'} [FOLDER], or unpack\n"
        "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz yourself.\n"
        "This script takes the folder of the .bin files as its argument.",
    )
    store = Store(backend="cifar10", batchsize=100, mean_value=120, std_value=64)
    train = Data("recordinput", conf=store, path=train_files, shuffle=True)
    test = Data("recordinput", conf=store, path=test_file)
    train_and_test(make_net([[32], [64, 64], [128, 128]], shift=4), train, test, args)


if __name__ == "__main__":
    main()
