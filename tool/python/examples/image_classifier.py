"""What cifar10.py and fashion_mnist.py share: the command line, the net and the training."""

import argparse
import sys
from pathlib import Path

from singa.model import (
    SGD,
    Activation,
    BatchNormalization,
    Cluster,
    Convolution2D,
    Data,
    Dense,
    Layer,
    MaxPooling2D,
    RunError,
    Sequential,
)


def parse_arguments(name: str, data: Path, steps: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=f"Trains a convolutional net on {name}.")
    parser.add_argument("data", type=Path, nargs="?", default=data, help=f"default: {data}")
    parser.add_argument("--steps", type=int, default=steps, help=f"default: {steps}")
    parser.add_argument("--workspace", default=f"workspace/{name}", help="default: %(default)s")
    parser.add_argument("--gpu", type=int, help="default: the CPU")
    parser.add_argument("--resume", action="store_true", help="go on after an interruption")
    return parser.parse_args()


def require_files(files: list[Path], remedy: str) -> None:
    for file in files:
        if not file.is_file():
            print(f"There is no {file}.\n{remedy}", file=sys.stderr)
            sys.exit(2)


def make_net(stages: list[list[int]], shift: int) -> Sequential:
    """Each stage has convolutions with these numbers of filters, then halves the image's sides."""
    model = Sequential()
    # Training sees each image shifted and mirrored at random.
    model.add(Layer("imagepreprocess", rgbimage_conf={"pad": shift, "mirror": True}))
    for stage in stages:
        for filters in stage:
            model.add(Convolution2D(filters, 3, pad=1, init="none", bias_term=False))
            model.add(BatchNormalization())
            model.add(Activation("relu"))
        model.add(MaxPooling2D(2, stride=2))
    model.add(Dense(10, init="none", activation="softmax"))
    return model


def train_and_test(model: Sequential, train: Data, test: Data, args: argparse.Namespace) -> None:
    optimizer = SGD(
        lr=0.05, lr_type="cosine", warmup_steps=args.steps // 30, momentum=0.9, decay=0.0005
    )
    model.compile(optimizer, Cluster(args.workspace), loss="categorical_crossentropy")
    try:
        model.fit(train, nb_epoch=args.steps, with_test=True, device=args.gpu, resume=args.resume)
        results = model.evaluate(test, test_steps=-1)
    except (ValueError, RunError) as error:
        print(f"{Path(sys.argv[0]).name}: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, RunError) else 2)
    except KeyboardInterrupt:
        print("Stopped. Add --resume to go on.", file=sys.stderr)
        sys.exit(130)
    print(f"Test accuracy: {results[max(results)]['test_acc']:.2%}")
