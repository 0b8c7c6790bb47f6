"""Nets in float64, from their formulas, with derivatives taken scalar by scalar."""

import itertools
import math
import random

RATE, MOMENTUM, DECAY = 0.125, 0.5, 0.015625


class Number:
    """`derivatives` has its derivative by each number that it was computed from."""

    _ages = itertools.count()

    def __init__(self, value, derivatives=()):
        self.value, self.derivatives, self.gradient = value, derivatives, 0.0
        self.age = next(self._ages)

    def __add__(self, other):
        return total([self, other])

    def __sub__(self, other):
        return Number(self.value - other.value, [(self, 1), (other, -1)])

    def __mul__(self, other):
        return dot([self], [other])

    def differentiate(self):
        found, unseen = {self}, [self]
        while unseen:
            new = {source for source, _ in unseen.pop().derivatives} - found
            found |= new
            unseen += new
        self.gradient = 1.0
        for number in sorted(found, key=lambda each: -each.age):
            for source, derivative in number.derivatives:
                source.gradient += derivative * number.gradient


def total(numbers):
    return Number(sum(n.value for n in numbers), [(n, 1) for n in numbers])


def dot(left, right):
    pairs = list(zip(left, right, strict=True))
    derivatives = [(a, b.value) for a, b in pairs] + [(b, a.value) for a, b in pairs]
    return Number(sum(a.value * b.value for a, b in pairs), derivatives)


def sigmoid(x):
    y = 1 / (1 + math.exp(-x.value))
    return Number(y, [(x, y * (1 - y))])


def tanh(x):
    y = math.tanh(x.value)
    return Number(y, [(x, 1 - y * y)])


def cross_entropy(logits, label):
    powers = [math.exp(logit.value) for logit in logits]
    derivatives = [(s, power / sum(powers)) for s, power in zip(logits, powers, strict=True)]
    return Number(math.log(sum(powers)), derivatives) - logits[label]


def constants(values):
    return [Number(value) for value in values]


def values_of(numbers):
    return [number.value for number in numbers]


def zeros(count):
    return constants([0] * count)


def one_hot(index, size):
    return constants([i == index for i in range(size)])


def add(*vectors):
    return [total(terms) for terms in zip(*vectors, strict=True)]


def multiply(left, right):
    return [a * b for a, b in zip(left, right, strict=True)]


class Weights:
    """Parameters by name. One that `initial` lacks starts at random values."""

    def __init__(self, initial=()):
        self.initial = dict(initial)
        self.numbers = {}
        self.velocities = {}

    def array(self, name, *shape):
        if name not in self.initial:
            draws = random.Random(name)
            values = [draws.randint(-200, 200) / 256 for _ in range(math.prod(shape))]
            self.initial[name] = (list(shape), values)
        if name not in self.numbers:
            self.numbers[name] = constants(self.initial[name][1])
        return self.numbers[name]

    def matrix(self, name, rows, columns):
        numbers = self.array(name, rows, columns)
        return [numbers[row * columns : (row + 1) * columns] for row in range(rows)]

    def times(self, name, x, outputs):
        return [dot(row, x) for row in self.matrix(name, outputs, len(x))]

    def dense(self, name, x, outputs):
        bias = self.array(f"{name}_bias", outputs)
        return add(self.times(f"{name}_weight", x, outputs), bias)

    def gru(self, name, inputs, state):
        """Returns the output of each step."""
        units, outputs = len(state), []
        for x in inputs:
            (xz, hz), (xr, hr), (xc, hc) = (
                self._gate(name, gate, x, state, True) for gate in "zrc"
            )
            z, r = map(sigmoid, add(xz, hz)), map(sigmoid, add(xr, hr))
            c = [tanh(each) for each in add(xc, multiply(r, hc))]
            state = add(c, multiply(z, [state[i] - c[i] for i in range(units)]))
            outputs.append(state)
        return outputs

    def lstm(self, name, inputs, state, memory, bias=True):
        """Returns the output of each step, and the last memory."""
        outputs = []
        for x in inputs:
            i, f, g, o = (
                map(tanh if gate == "g" else sigmoid, add(*terms))
                for gate in "ifgo"
                for terms in [self._gate(name, gate, x, state, bias)]
            )
            memory = add(multiply(f, memory), multiply(i, g))
            state = multiply(o, map(tanh, memory))
            outputs.append(state)
        return outputs, memory

    def _gate(self, name, gate, x, state, bias):
        """What the input gives a gate, and what the state gives it."""
        units = len(state)
        offset = self.array(f"{name}_b{gate}", units) if bias else zeros(units)
        of_input = add(self.times(f"{name}_w{gate}", x, units), offset)
        return of_input, self.times(f"{name}_u{gate}", state, units)

    def update(self, names):
        """One step of SGD with momentum and decay, on each number's gradient."""
        for name in names:
            for number in self.numbers[name]:
                derivative = number.gradient + DECAY * number.value
                velocity = MOMENTUM * self.velocities.get(number, 0) - RATE * derivative
                self.velocities[number] = velocity
                number.value += velocity
                number.gradient = 0.0

    def descend(self, losses):
        """`losses` has a list by time step for each sample. Returns their mean."""
        terms = list(itertools.chain(*losses))
        (total(terms) * Number(1 / len(losses))).differentiate()
        self.update(self.numbers)
        return total(terms).value / len(terms)

    def tensors(self):
        return {
            name: (self.initial[name][0], values_of(numbers))
            for name, numbers in self.numbers.items()
        }


def text_batches(text, streams, steps):
    """One pass. A stream's window has steps + 1 bytes, the last as a label only."""
    length = len(text) // streams
    return [
        [text[i * length + start :][: steps + 1] for i in range(streams)]
        for start in range(0, length - steps + 1, steps)
        if (streams - 1) * length + start + steps < len(text)
    ]
