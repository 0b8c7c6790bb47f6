#!/usr/bin/env python3
"""Turn texts into train_data.bin, valid_data.bin and test_data.bin, in the current folder.

A text has a sentence on each line and white space between its words. The
vocabulary is that of the training text; other words are left out.
"""

import argparse
import codecs
import itertools
import math
import os
import struct
import sys
from collections import Counter
from pathlib import Path

END = "</s>"  # Of a sentence. Its index is 0.


class InputError(Exception):
    """A text is missing or wrong."""


def decode(path: Path) -> str:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    remedy = "unpack it if it is compressed, and save it as UTF-8"
    try:
        text = content.decode("utf-16" if is_utf16 else "utf-8")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        byte = f"the byte {content[error.start]:#04x}"
        raise InputError(f"{path}:{line}: {byte} is no text; {remedy}") from error
    if "\0" in text:
        raise InputError(f"{path} has NUL bytes, so it is no text; {remedy}")
    # Files that were joined have byte-order marks inside, too.
    return text.replace("\ufeff", "")


def read_words(path: Path) -> list[str]:
    words = []
    for line in decode(path).splitlines():
        if sentence := line.split():
            words += sentence if sentence[-1] == END else [*sentence, END]
    if not words:
        raise InputError(f"{path} has no words; write a sentence on each line")
    return words


def make_classes(counts: Counter[str], most_classes: int) -> list[list[str]]:
    """Cut the words, commonest first, into runs with equal sums of sqrt(count).

    So common words are in small classes, where they cost little to predict.
    """
    words = sorted(counts, key=lambda word: (word != END, -counts[word], word))
    sums = list(itertools.accumulate(math.sqrt(counts[word]) for word in words))
    classes: list[list[str]] = [[]]
    for word, so_far in zip(words, sums, strict=True):
        classes[-1].append(word)
        full = so_far >= sums[-1] * len(classes) / most_classes
        if full and len(classes) < most_classes:
            classes.append([])
    return [members for members in classes if members]


def varint(number: int) -> bytes:
    if number < 128:
        return bytes([number])
    return bytes([number & 127 | 128]) + varint(number >> 7)


def make_records(classes: list[list[str]]) -> dict[str, bytes]:
    """Serialise the WordRecord of rnnlm.proto for each word."""
    records: dict[str, bytes] = {}
    for class_index, members in enumerate(classes):
        start = len(records)
        for index, word in enumerate(members, start):
            spelling = word.encode()
            record = varint(1 << 3 | 2) + varint(len(spelling)) + spelling
            numbers = (index, class_index, start, start + len(members))
            for field, number in enumerate(numbers, 2):
                record += varint(field << 3) + varint(number)
            records[word] = record
    return records


def write_kvfiles(files: dict[Path, list[bytes]]) -> None:
    """Replace no file until all are written, since they share a vocabulary."""
    drafts = {path: Path(f"{path}.{os.getpid()}.tmp") for path in files}
    try:
        for path, values in files.items():
            with drafts[path].open("wb") as file:
                for key, value in enumerate(values):
                    for part in (str(key).encode(), value):
                        file.write(struct.pack("<Q", len(part)) + part)
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def convert(paths: dict[str, Path], most_classes: int) -> None:
    outputs = {name: Path(f"{name}_data.bin") for name in paths}
    for path in paths.values():
        if path.resolve() in {output.resolve() for output in outputs.values()}:
            raise InputError(f"{path} would be overwritten; rename it")
    texts = {name: read_words(path) for name, path in paths.items()}
    counts = Counter(texts["train"])
    classes = make_classes(counts, most_classes)
    records = make_records(classes)
    known = {name: [w for w in text if w in counts] for name, text in texts.items()}
    for name, words in known.items():
        if set(words) == {END}:
            raise InputError(
                f"{paths[name]} has no word of {paths['train']}; "
                "give both the same case and spelling"
            )
    write_kvfiles({outputs[n]: [records[w] for w in known[n]] for n in known})

    print(f"vocab_size: {len(counts)} nclass: {len(classes)}")
    for name, words in known.items():
        loss = sum(math.log(len(texts["train"]) / counts[word]) for word in words)
        print(
            f"{outputs[name]}: {len(words)} words with the ends of sentences, "
            f"{len(texts[name]) - len(words)} unknown ones left out, "
            f"unigram ppl = {math.exp(loss / len(words)):.1f}"
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    names = {"train": "training", "valid": "validation", "test": "test"}
    for name, purpose in names.items():
        parser.add_argument(
            f"-{name}",
            type=Path,
            required=name == "train",
            metavar="FILE",
            help=f"the {purpose} text",
        )
    parser.add_argument(
        "-class_size",
        type=int,
        default=100,
        metavar="N",
        help="the most classes (default: 100)",
    )
    flags = vars(parser.parse_args())
    if flags["class_size"] < 1:
        parser.error(f"-class_size is {flags['class_size']}; write 1 or more")
    try:
        convert({n: flags[n] for n in names if flags[n]}, flags["class_size"])
    except InputError as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        problem = f"cannot write the data to {Path.cwd()}: {error.strerror}"
        print(f"{parser.prog}: error: {problem}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
