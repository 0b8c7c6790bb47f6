#!/usr/bin/env python3
"""Trains a convolutional net on Fashion-MNIST. See --help."""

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


def load(folder: Path, part: str, shuffle: bool) -> Data:
    images = folder / f"{part}-images-idx3-ubyte.gz"
    labels = folder / f"{part}-labels-idx1-ubyte.gz"
    require_files(
        [images, labels],
        "Install the package dataset-fashion-mnist, or download the four .gz files from\n"
        "https://github.com/zalandoresearch/fashion-mnist and name their folder as the argument.",
    )
    store = Store(backend="idx", shape=(1, 28, 28), batchsize=100, mean_value=73, std_value=90)
    return Data("recordinput", conf=store, path=images, label_path=labels, shuffle=shuffle)


def main() -> None:
    args = parse_arguments("fashion-mnist", Path("/usr/share/datasets/fashion-mnist"), steps=3000)
    train, test = load(args.data, "train", shuffle=True), load(args.data, "t10k", shuffle=False)
    train_and_test(make_net([[32], [64, 64]], shift=0), train, test, args)


if __name__ == "__main__":
    main()
