"""The random draws of layers, as src/tensor/random_values.h defines them."""

import math

GAMMA = 0x9E3779B97F4A7C15


def _mix(bits):
    bits %= 2**64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
    return bits ^ bits >> 31


class Key:
    def __init__(self, seed):
        self.state = _mix(seed + GAMMA)

    def bits(self, index):
        return _mix(self.state + (index + 1) * GAMMA)

    def derive(self, *parts):
        """A part is a number or a name."""
        key = self
        for part in parts:
            if isinstance(part, str):
                key = key.derive(len(part), *part.encode())
            else:
                key = Key(key.bits(part))
        return key

    def _fraction(self, index):
        bits = (index + self.bits(0)) % 2**32
        bits = (bits ^ bits >> 16) * 0x21F0AAAD % 2**32
        bits = (bits ^ bits >> 15 ^ self.bits(1)) * 0x735A2D97 % 2**32
        return (bits >> 8) / 2**24

    def uniform(self, column):
        return self._fraction(2 * column)

    def normal(self, column):
        radius = math.sqrt(-2 * math.log(1 - self.uniform(column)))
        return radius * math.cos(math.tau * self._fraction(2 * column + 1))
