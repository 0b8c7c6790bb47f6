#!/usr/bin/env python3
"""Train a Fashion-MNIST example's job file in PyTorch, and print its tests as singa does.

    torch_recipe.py JOB --test-every STEPS

It knows the layers and fields of those examples, and no others. The data is ready in memory, the
layout is channels-last and the optimiser is the fused one.
"""
import argparse
import gzip
import math
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

Block = dict[str, Any]


def parse_block(tokens: Iterator[str]) -> Block:
    """Of a repeated field it keeps the last value, but all the layers."""
    block: Block = {"layers": []}
    while (name := next(tokens, "}")) != "}":
        value = next(tokens)
        block[name] = parse_block(tokens) if value == "{" else value.strip('"')
        if name == "layer":
            block["layers"].append(block[name])
    return block


def read_job(path: Path) -> Block:
    text = re.sub(r"#.*", "", path.read_text(encoding="utf-8"))
    return parse_block(iter(re.findall(r'"[^"]*"|\[[^]]*\]|[{}]|[^\s:{}]+', text)))


def read_data(store: Block) -> tuple[Tensor, Tensor]:
    def contents(field: str, header_bytes: int) -> Tensor:
        return torch.frombuffer(bytearray(gzip.decompress(Path(store[field]).read_bytes())), dtype=torch.uint8)[header_bytes:]

    pixels = (contents("path", 16).view(-1, 1, 28, 28) - float(store["mean_value"])) / float(store["std_value"])
    return pixels, contents("label_path", 8).long()


class Augment(nn.Module):
    def __init__(self, conf: Block) -> None:
        super().__init__()
        self.pad, self.mirror = int(conf.get("pad", 0)), conf.get("mirror") == "true"

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        count, _, side, _ = x.shape
        if self.pad:
            windows = nn.functional.pad(x, [self.pad] * 4).unfold(2, side, 1).unfold(3, side, 1)
            top, left = torch.randint(2 * self.pad + 1, (2, count))
            x = windows[torch.arange(count), :, top, left]
        return torch.where(torch.rand(count, 1, 1, 1) < 0.5, x.flip(3), x) if self.mirror else x


def module_for(layer: Block, shape: torch.Size) -> nn.Module:
    conf: Block = next((value for name, value in layer.items() if name.endswith("_conf")), {})
    match layer["type"]:
        case "kImagePreprocess":
            return Augment(conf)
        case "kConvolution":
            return nn.Conv2d(shape[1], int(conf["num_filters"]), int(conf["kernel"]), int(conf.get("stride", 1)),
                             int(conf.get("pad", 0)), bias="param" not in layer)
        case "kPooling":
            return (nn.MaxPool2d if conf["pool"] == "MAX" else nn.AvgPool2d)(int(conf["kernel"]), int(conf["stride"]))
        case "kBatchNorm":
            return (nn.BatchNorm2d if len(shape) == 4 else nn.BatchNorm1d)(shape[1])
        case "kReLU":
            return nn.ReLU(inplace=True)
        case "kDropout":
            return nn.Dropout(float(conf["dropout_ratio"]))
        case "kInnerProduct":
            return nn.Sequential(nn.Flatten(), nn.Linear(shape[1:].numel(), int(conf["num_output"]),
                                                         bias=conf.get("bias_term") != "false"))
    sys.exit(f"layer {layer['name']!r} is a {layer['type']}, which this script does not know")


def build_model(layers: list[Block], samples: Tensor) -> nn.Module:
    model = nn.Sequential()
    for layer in layers:
        model.append(module_for(layer, samples.shape).eval())
        samples = model[-1](samples)
    return model.to(memory_format=torch.channels_last)


def rate_factor(schedule: Block, steps: int) -> Callable[[int], float]:
    warmup = int(schedule["warmup_steps"])
    decay: Callable[[int], float] = {
        "kLinear": lambda step: 1 - step / steps,
        "kCosine": lambda step: (1 + math.cos(math.pi * max(step - warmup, 0) / (steps - warmup))) / 2,
    }[schedule["type"]]
    return lambda step: min((step + 1) / warmup, 1) * decay(step)


def shuffled_batches(samples: int, batch: int) -> Iterator[Tensor]:
    while True:
        yield from torch.randperm(samples)[:samples // batch * batch].split(batch)


def accuracy(model: nn.Module, images: Tensor, labels: Tensor, batch: int) -> float:
    model.eval()
    with torch.no_grad():
        found = torch.cat([model(part).argmax(1) for part in images.split(batch)])
    return float((found == labels).float().mean())


def train(job: Block, test_every: int) -> None:
    train_input, test_input, *layers, loss = job["neuralnet"]["layers"]
    (images, labels), test = read_data(train_input["store_conf"]), read_data(test_input["store_conf"])
    model = build_model(layers, images[:2])
    steps, updater = int(job["train_steps"]), job["updater"]
    if updater["type"] != "kAdamW":
        sys.exit(f"the updater is {updater['type']}, but this script knows only kAdamW")
    optimiser = torch.optim.AdamW(model.parameters(), float(updater["learning_rate"]["base_lr"]),
                                  weight_decay=float(updater["weight_decay"]), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, rate_factor(updater["learning_rate"], steps))
    criterion = nn.CrossEntropyLoss(label_smoothing=float(loss["softmaxloss_conf"]["label_smoothing"]))
    for step, batch in zip(range(1, steps + 1), shuffled_batches(len(images), int(train_input["store_conf"]["batchsize"]))):
        model.train()
        optimiser.zero_grad()
        criterion(model(images[batch].contiguous(memory_format=torch.channels_last)), labels[batch]).backward()
        optimiser.step()
        schedule.step()
        if step % test_every == 0 or step == steps:
            found = accuracy(model, *test, int(test_input["store_conf"]["batchsize"]))
            print(f"Test @ step {step}\n  accuracy = {found:.4f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", type=Path)
    parser.add_argument("--test-every", type=int, required=True)
    args = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    torch.set_flush_denormal(True)
    train(read_job(args.job), args.test_every)


if __name__ == "__main__":
    main()
