#!/usr/bin/env python3
"""Write random images and labels in the format that the AlexNet jobs read.

They let the jobs be tried and timed. Nothing can be learnt from them.
"""

import argparse
import math
import random
import struct
import sys
from pathlib import Path

IMAGE = (3, 256, 256)
CLASSES = 1000
BYTES, INTEGERS = 0x08, 0x0C  # IDX's codes for the type of the values.


def idx_header(value_type: int, *dimensions: int) -> bytes:
    return struct.pack(f">HBB{len(dimensions)}I", 0, value_type, len(dimensions), *dimensions)


def write_set(folder: Path, name: str, count: int) -> None:
    rng = random.Random(name)
    with (folder / f"{name}-images.idx").open("xb") as images, (folder / f"{name}-labels.idx").open("xb") as labels:
        images.write(idx_header(BYTES, count, *IMAGE))
        labels.write(idx_header(INTEGERS, count))
        for _ in range(count):
            images.write(rng.randbytes(math.prod(IMAGE)))
            labels.write(struct.pack(">i", rng.randrange(CLASSES)))
    print(f"{folder / name}-*.idx: {count} random images")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parent / "data")
    parser.add_argument("--images", type=positive, default=256,
                        help="for training, of 192 KiB each; the test set has a quarter as many")
    args = parser.parse_args()

    # Real data has the same names.
    if found := sorted(args.folder.glob("*.idx")):
        sys.exit(f"{found[0]} exists; to replace the data, first delete the .idx files in {args.folder}")
    try:
        args.folder.mkdir(parents=True, exist_ok=True)
        write_set(args.folder, "train", args.images)
        write_set(args.folder, "test", math.ceil(args.images / 4))
    except OSError as error:
        sys.exit(f"cannot write the data: {error}; name a writable folder with room")


if __name__ == "__main__":
    main()
