"""Seeded random nets over text, with random wirings and partition_dims."""

import random
from typing import NamedTuple

from models.harness import VOCABULARY, layer, text_input


class Value(NamedTuple):
    name: str
    width: int
    steps: int


class RandomSequenceNet:
    def __init__(self, seed):
        self.draws = random.Random(seed)
        self.steps = self.draws.randint(2, 4)
        self.layers = []
        value = self.draws.choice([self.one_hot, self.embedding])()
        kinds = [self.gru, self.lstm, self.dense, self.dropout, self.shifted]
        kinds += [self.summary, self.joined, self.last, self.decoder, self.slices]
        for _ in range(self.draws.randint(2, 6)):
            value = self.draws.choice(kinds)(value)
        logits = self.dense(value, len(VOCABULARY))
        label = self.add("kRNNLabel", "data", 1)
        steps = self.draws.choice([self.steps, self.draws.randint(1, self.steps)])
        self.add("kSoftmaxLoss", f"{logits.name} {label.name}", 0, steps=steps)

    def add(self, kind, sources, width, options="", steps=None):
        value = Value(f"layer{len(self.layers)}", width, steps or self.steps)
        dim = self.draws.choice([None, 0, 1, 1, -1])
        options += f" unroll_len: {value.steps}"
        if value.steps == 1 and "unroll_conn_type" not in options:
            options += " unroll_conn_type: kUnrollOneToOne"
        options += "" if dim is None else f" partition_dim: {dim}"
        self.layers.append(layer(value.name, kind, sources, options))
        return value

    def one_hot(self):
        return self.add("kOneHot", "data", len(VOCABULARY))

    def embedding(self):
        width = self.draws.randint(1, 7)
        options = f"embedding_conf {{ feature_dim: {width} }}"
        return self.add("kEmbedding", "data", width, options)

    def gru(self, value):
        width = self.draws.randint(1, 7)
        options = f"gru_conf {{ dim_hidden: {width} }}"
        return self.add("kGRU", value.name, width, options)

    def lstm(self, value):
        width = self.draws.randint(1, 7)
        options = f"lstm_conf {{ dim_hidden: {width} }}"
        return self.add("kLSTM", value.name, width, options)

    def dense(self, value, width=None, more="", steps=None):
        width = width or self.draws.randint(1, 7)
        options = f"innerproduct_conf {{ num_output: {width} }} {more}"
        return self.add("kInnerProduct", value.name, width, options, steps)

    def dropout(self, value):
        options = "dropout_conf { dropout_ratio: 0.3 }"
        return self.add("kDropout", value.name, value.width, options)

    def shifted(self, value):
        options = f"shift: [0, {self.draws.randrange(1, self.steps)}]"
        return self.add("kAdd", f"{value.name} {value.name}", value.width, options)

    def summary(self, value):
        return self.dense(value, more="unroll_conn_type: kUnrollOneToAll", steps=1)

    def joined(self, value):
        options = "unroll_conn_type: kUnrollOneToAll concate_conf { concate_dim: 1 }"
        width = value.width * (value.steps + 1)
        return self.add("kConcate", f"{value.name} {value.name}", width, options)

    def last(self, value):
        options = "unroll_conn_type: kUnrollFirstToLast"
        steps = self.draws.choice([1, self.steps])
        return self.add("kSTanh", value.name, value.width, options, steps)

    def decoder(self, value):
        options = f"""gru_conf {{ dim_hidden: {value.width} }}
            unroll_conn_type: [kUnrollOneToOne, kUnrollFirstToLast]"""
        sources = f"{self.embedding().name} {value.name}"
        return self.add("kGRU", sources, value.width, options)

    def slices(self, value):
        options = "slice_conf { slice_dim: 1 num_slices: 2 }"
        half = self.add("kSlice", self.dense(value, 6).name, 3, options)
        return self.shifted(half)

    def text(self):
        default = self.draws.choice(
            ["", "partition_dim: 1", "partition_dim: -1", "auto_partition: true"]
        )
        return (
            f"{default} carry_state: {self.draws.random() < 0.6} "
            + text_input(self.draws.randint(1, 7), self.steps)
            + "".join(self.layers)
        )
