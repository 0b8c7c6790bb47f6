#!/usr/bin/env python3
"""Print a character trigram model's loss on a held-out text, in nats per byte.

The model is interpolated Kneser-Ney. Its discount is tuned on the held-out text
itself, which can only flatter it. The floor is the loss of the held-out text's
own trigram frequencies: no model that sees only two bytes can do better.
"""

import argparse
import math
import sys
from collections import Counter
from pathlib import Path

DATA = Path(__file__).parent / "data"
DISCOUNTS = [twentieths / 20 for twentieths in range(1, 21)]


class Table:
    """Counts of n-grams of one length, and what they add up to by context."""

    def __init__(self, counts: Counter[bytes]) -> None:
        self.counts = counts
        self.followers = Counter(gram[:-1] for gram in counts)
        self.totals: Counter[bytes] = Counter()
        for gram, count in counts.items():
            self.totals[gram[:-1]] += count

    def shorter(self) -> "Table":
        """Counts each suffix once for each distinct byte that precedes it."""
        return Table(Counter(gram[1:] for gram in self.counts))

    def probability(self, gram: bytes, discount: float, fallback: float) -> float:
        """Of the last byte after the others. `fallback` is that in less context."""
        context = gram[:-1]
        if context not in self.totals:
            return fallback
        kept = max(self.counts[gram] - discount, 0)
        spared = discount * self.followers[context]
        return (kept + spared * fallback) / self.totals[context]


class KneserNey:
    def __init__(self, text: bytes, alphabet_size: int) -> None:
        trigrams = Table(Counter(text[i : i + 3] for i in range(len(text) - 2)))
        bigrams = trigrams.shorter()
        self.tables = [bigrams.shorter(), bigrams, trigrams]
        self.alphabet_size = alphabet_size

    def probability(self, gram: bytes, discount: float) -> float:
        result = 1 / self.alphabet_size
        for length, table in enumerate(self.tables[: len(gram)], start=1):
            result = table.probability(gram[-length:], discount, result)
        return result


def mean_loss(grams: Counter[bytes], probabilities: dict[bytes, float]) -> float:
    losses = (-count * math.log(probabilities[gram]) for gram, count in grams.items())
    return sum(losses) / grams.total()


def read_text(path: Path) -> bytes:
    try:
        text = path.read_bytes()
    except OSError as error:
        sys.exit(f"cannot read a text: {error}; run prepare.py, or name two texts")
    if len(text) < 3:
        sys.exit(f"{path} has {len(text)} bytes; name a text of at least 3")
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("training", nargs="?", type=Path, default=DATA / "train.txt")
    parser.add_argument("held_out", nargs="?", type=Path, default=DATA / "held-out.txt")
    args = parser.parse_args()
    training, held_out = read_text(args.training), read_text(args.held_out)

    model = KneserNey(training, len(set(training + held_out)))
    # Every byte but the first, after the two before it.
    grams = Counter(held_out[max(i - 2, 0) : i + 1] for i in range(1, len(held_out)))
    loss, discount = min(
        (mean_loss(grams, {gram: model.probability(gram, d) for gram in grams}), d)
        for d in DISCOUNTS
    )
    own = Table(grams)
    floor = mean_loss(grams, {gram: own.probability(gram, 0, 0) for gram in grams})
    print(f"Kneser-Ney loss = {loss:.4f} on {grams.total()} bytes, discount {discount}")
    print(f"floor = {floor:.4f}")


if __name__ == "__main__":
    main()
