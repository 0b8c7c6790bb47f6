#!/usr/bin/env python3
"""Train one benchmark workload in PyTorch and print its steady-state speed as one JSON line.

    torch_peer.py WORKLOAD [--mode eager|channels_last|compile] [--threads N] [--procs N] [--bfloat16]

PyTorch gets every advantage: batches are ready in memory, the optimiser is its fused one, and warm-up
and compilation are not timed. With --procs N the batch and the threads are split over N
DistributedDataParallel ranks. torch_gpu.py times the same on a GPU.
"""
import argparse
import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from math import prod

import torch
import torch.distributed as dist
from imported_models import IMPORTED, SIDE
from language_workloads import EVERY_LANGUAGE
from torch import Tensor, nn
from workloads import DECAYED, RMSPROP, SGD, WORKLOADS, Net, Node


class ScaledTanh(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return 1.7159047 * torch.tanh(0.66666667 * x)


class Sum(nn.Module):
    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return x + y


class Outputs(nn.Module):
    """A recurrent layer's, without its last state."""

    def __init__(self, recurrent: nn.Module) -> None:
        super().__init__()
        self.recurrent = recurrent

    def forward(self, x: Tensor) -> Tensor:
        return self.recurrent(x)[0]


def module_of(node: Node) -> nn.Module:
    own, channels = node.options, node.shape[0]
    makers: dict[str, Callable[[], nn.Module]] = {
        "kInnerProduct": lambda: nn.Sequential(*([nn.Flatten()] if len(node.shape) > 1 else []),
                                               nn.Linear(prod(node.shape), own["width"])),
        "kCConvolution": lambda: nn.Conv2d(channels, own["filters"], own["kernel"], own["stride"], own["pad"],
                                           bias=own["bias"]),
        "kCPooling": lambda: (nn.MaxPool2d if own["method"] == "MAX" else nn.AvgPool2d)(own["kernel"], own["stride"],
                                                                                        own["pad"]),
        "kBM": lambda: nn.BatchNorm2d(channels),
        "kLRN": lambda: nn.LocalResponseNorm(**own),
        "kGRU": lambda: Outputs(nn.GRU(channels, own["width"])),
        "kLSTM": lambda: Outputs(nn.LSTM(channels, own["width"])),
        "kReLU": lambda: nn.ReLU(inplace=True),
        "kSigmoid": nn.Sigmoid, "kSTanh": ScaledTanh, "kDropout": nn.Dropout, "kAdd": Sum}
    return makers[node.kind]()


class Layers(nn.Module):
    """The net of a workload. Characters come as (steps, samples)."""

    def __init__(self, net: Net) -> None:
        super().__init__()
        nodes = net.peer_nodes()
        self.layers = nn.ModuleDict({name: module_of(node) for name, node in nodes.items()})
        self.sources = {name: node.sources for name, node in nodes.items()}
        self.last_reader = {source: name for name, node in nodes.items() for source in node.sources}
        self.input = next(iter(self.last_reader))
        self.characters = net.classes if net.unroll_len > 1 else 0

    def forward(self, x: Tensor) -> Tensor:
        values = {self.input: nn.functional.one_hot(x, self.characters).float() if self.characters else x}
        for name, layer in self.layers.items():
            x = values[name] = layer(*[values.pop(source) if self.last_reader[source] == name else values[source]
                                       for source in self.sources[name]])
        return x.flatten(0, -2)


def model_and_batch(name: str, procs: int) -> tuple[nn.Module, Tensor, Tensor, str]:
    """The model, its input, its labels and singa's updater."""
    if work := IMPORTED.get(name):
        from torch_models import MODELS  # Only these need torchvision.
        x = torch.randn(work.batch // procs, 3, SIDE, SIDE)
        labels = torch.randint(work.classes, (len(x), *((SIDE, SIDE) if work.segments else ())))
        return MODELS[name](work.classes), x, labels, DECAYED
    net = WORKLOADS[name](None)
    samples = net.batch // procs
    x = (torch.randint(net.classes, (net.unroll_len, samples)) if net.unroll_len > 1
         else torch.randn(samples, *next(iter(net.peer_nodes().values())).shape))
    return Layers(net), x, torch.randint(net.classes, (net.unroll_len * samples,)), net.updater


def training_step(name: str, mode: str, device: str = "cpu", bfloat16: bool = False,
                  procs: int = 1) -> Callable[[], None]:
    model, x, y, updater = model_and_batch(name, procs)
    model, x, y = model.to(device), x.to(device), y.to(device)
    if mode != "eager" and x.dim() == 4:
        model = model.to(memory_format=torch.channels_last)
        x = x.contiguous(memory_format=torch.channels_last)
    if updater == RMSPROP:  # It has no fused form.
        optimiser = torch.optim.RMSprop(model.parameters(), 1e-3, 0.95, foreach=True, capturable=device != "cpu")
    else:
        optimiser = torch.optim.SGD(model.parameters(), 1e-4, 0 if updater == SGD else 0.9,
                                    weight_decay=5e-4 if updater == DECAYED else 0, fused=True)
    if procs > 1:
        model = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
    if mode == "compile":
        model = torch.compile(model)

    def step() -> None:
        optimiser.zero_grad()
        with torch.autocast(device, torch.bfloat16, bfloat16, cache_enabled=False):
            loss = nn.functional.cross_entropy(model(x), y)
        loss.backward()
        optimiser.step()

    return step


def seconds_per_step(step: Callable[[], object], steps: int, gpu: bool = False) -> float:
    start = time.perf_counter()
    for _ in range(steps):
        step()
    if gpu:
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / steps


def run(rank: int, args: argparse.Namespace, rendezvous: str) -> None:
    torch.set_num_threads(max(1, args.threads // args.procs))
    torch.set_flush_denormal(True)
    if args.procs > 1:
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        dist.init_process_group("gloo", f"file://{rendezvous}", rank=rank, world_size=args.procs)
    if work := EVERY_LANGUAGE.get(args.workload):
        import torch_language  # Only these need transformers.
        step = torch_language.training_step(work, args.mode, bfloat16=args.bfloat16, procs=args.procs)
    else:
        step = training_step(args.workload, args.mode, bfloat16=args.bfloat16, procs=args.procs)
    # A step of an imported model or a transformer may take seconds on a CPU.
    warm_up, trial, samples = (1, 1, 3) if work or args.workload in IMPORTED else (4, 2, 5)
    seconds_per_step(step, warm_up)
    steps = torch.tensor(max(1, round(args.seconds / samples / seconds_per_step(step, trial))))
    if args.procs > 1:
        dist.broadcast(steps, 0)
    median = statistics.median(seconds_per_step(step, int(steps)) for _ in range(samples))
    if rank == 0:
        print(json.dumps({"workload": args.workload, "mode": args.mode, "procs": args.procs,
                          "torch": torch.__version__, "ms_per_step": round(1e3 * median, 3)}))
    if args.procs > 1:
        dist.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workload")
    parser.add_argument("--mode", choices=["eager", "channels_last", "compile"], default="eager")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--procs", type=int, default=1)
    parser.add_argument("--bfloat16", action="store_true", help="autocast")
    parser.add_argument("--seconds", type=float, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rendezvous = f"{folder}/rendezvous"
        if args.procs == 1:
            run(0, args, rendezvous)
        else:
            torch.multiprocessing.spawn(run, (args, rendezvous), args.procs)


if __name__ == "__main__":
    main()
