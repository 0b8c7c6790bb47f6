#!/usr/bin/env python3
"""Draw the images that reconstruct.conf wrote above their reconstructions, as a PNG."""

import argparse
import struct
import sys
import zlib
from pathlib import Path

SIDE = 28
ZOOM = 2
WORKSPACE = Path(__file__).parent / "workspace" / "autoencoder"
REMEDY = "run ./singa -conf examples/rbm/reconstruct.conf -test"


def read_images(path: Path) -> list[bytes]:
    """A line holds an image's values, from 0 to 1. They become dark on white."""
    try:
        images = [
            bytes(round(255 * (1 - float(cell))) for cell in line.split(","))
            for line in path.read_text().splitlines()
        ]
    except (OSError, ValueError, OverflowError) as error:
        sys.exit(f"cannot read values from 0 to 1 in {path}: {error}; {REMEDY}")
    if {len(image) for image in images} != {SIDE * SIDE}:
        sys.exit(f"{path} does not have {SIDE * SIDE} values on each line; {REMEDY}")
    return images


def side_by_side(images: list[bytes]) -> list[bytes]:
    """The rows of pixels of a strip of enlarged images."""
    rows = []
    for start in range(0, SIDE * SIDE, SIDE):
        row = b"".join(image[start : start + SIDE] for image in images)
        rows += [bytes(pixel for pixel in row for _ in range(ZOOM))] * ZOOM
    return rows


def chunk(kind: bytes, body: bytes) -> bytes:
    checksum = zlib.crc32(kind + body)
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", checksum)


def grey_png(rows: list[bytes]) -> bytes:
    header = struct.pack(">IIB4x", len(rows[0]), len(rows), 8)  # 8 bits a pixel.
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows))  # 0: no filter.
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + chunks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=WORKSPACE,
        help="has images.csv and reconstructions.csv, and gets reconstructions.png",
    )
    folder = parser.parse_args().folder

    above = read_images(folder / "images.csv")
    below = read_images(folder / "reconstructions.csv")
    if len(above) != len(below):
        sys.exit(
            f"{folder} has {len(above)} images but {len(below)} reconstructions; {REMEDY}"
        )
    picture = folder / "reconstructions.png"
    try:
        picture.write_bytes(grey_png(side_by_side(above) + side_by_side(below)))
    except OSError as error:
        sys.exit(f"cannot write the picture: {error}; make {folder} writable")
    print(picture)


if __name__ == "__main__":
    main()
