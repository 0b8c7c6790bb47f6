#!/usr/bin/env python3
"""Time `singa` beside PyTorch and JAX on the same training steps, in alternating rounds, and print the ratios.

    compare.py ./singa [WORKLOAD...] [--python PYTHON_WITH_BOTH] [--modes eager,channels_last,compile]
    compare.py ./singa alexnet vgg bottleneck         the large nets, which are not among the default six
    compare.py ./singa random --seed 3                twelve nets of random shapes, at batches of 1 to 256
    compare.py ./singa speech --precision kBFloat16   against PyTorch's autocast
    compare.py ./singa imported --rounds 1            ResNet-50 and the five other models that come as ONNX files
    compare.py ./singa mlp --procs 2                  two processes each, against DistributedDataParallel
    compare.py ./singa small_gpt --procs 2            the same for a transformer of language.py
    compare.py ./singa mlp --procs 2 --link 1gbit     the same behind a slow link (root, iproute2)
    compare.py ./singa mlp --procs 2 --link 1gbit --auto-partition      with the planner's split
    compare.py ./singa --gpu --precision kBFloat16    both on GPU 0: the six, four large nets and two language models

`singa` is timed from outside, by when its "Train @ step N" lines arrive, reading its data included.
The ratio is the faster peer over singa: above 1, singa is faster. PyTorch is taken in its fastest mode. JAX runs the
nets that are written layer by layer, in one process and in float32. Limit cores with taskset.
"""
import argparse
import math
import os
import statistics
import sys
import tempfile
from pathlib import Path

from compare_gpu import GPU_WORKLOADS, compare_on_gpu
from imported_models import IMPORTED
from language import write_workload
from language_workloads import EVERY_LANGUAGE
from link import PrivateLink, parse_rate
from timing import INTERVALS, Step, time_job, time_singa
from torch_timing import add_torch_options, modes_for, time_jax, time_torch
from workloads import STANDARD


def time_ours(args: argparse.Namespace, name: str) -> Step:
    job = f"precision: {args.precision} {args.job}"
    if name not in EVERY_LANGUAGE:
        return time_singa(args.singa, name, job, args.procs, args.link, args.auto_partition,
                          intervals=3 if name in IMPORTED else INTERVALS)
    with tempfile.TemporaryDirectory() as folder:
        write_workload(args.python, name, Path(folder))
        return time_job(args.singa, Path(folder), job, args.procs, args.link, args.auto_partition)


def compare_on_cpu(args: argparse.Namespace, names: list[str]) -> list[float]:
    """Print a row for each workload, and return the ratios."""
    print(f"{'workload':22}{'singa ms':>10}{'GFLOP/s':>9}{'torch ms':>10}  {'fastest mode':14}{'JAX ms':>10}"
          f"{'to torch':>10}{'ratio':>7}" + (f"{'MB/step':>9}" if args.link else ""))
    options = ["--procs", str(args.procs), *(["--bfloat16"] if args.precision == "kBFloat16" else [])]
    ratios, to_torch = [], []
    for name in names:
        modes = modes_for(name, args.modes)
        has_jax = (not args.without_jax and args.procs == 1 and args.precision == "kFloat32"
                   and name not in IMPORTED and name not in EVERY_LANGUAGE)
        rounds = [(time_ours(args, name),
                   {mode: time_torch(args.python, name, mode, *options) for mode in modes},
                   time_jax(args.python, name) if has_jax else math.inf)
                  for _ in range(args.rounds)]
        ours, sent, flop = statistics.median_low(each[0] for each in rounds)
        torch, mode = min((statistics.median_low(each[1][mode] for each in rounds), mode) for mode in modes)
        jax = statistics.median_low(each[2] for each in rounds)
        if args.link and sent < 0.01:
            sys.exit(f"{name}: singa's processes did not use the link")
        to_torch.append(torch / ours)
        ratios.append(min(torch, jax) / ours)
        gflops = f"{flop / ours / 1e6:.0f}" if flop else ""
        print(f"{name:22}{ours:10.2f}{gflops:>9}{torch:10.2f}  {mode:14}{f'{jax:.2f}' if has_jax else '':>10}"
              f"{to_torch[-1]:10.2f}{ratios[-1]:7.2f}" + (f"{sent:9.1f}" if args.link else ""), flush=True)
    if to_torch != ratios:
        print(f"against PyTorch alone {statistics.geometric_mean(to_torch):.2f}, lowest {min(to_torch):.2f}")
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("singa")
    parser.add_argument("workloads", nargs="*")
    add_torch_options(parser)
    parser.add_argument("--without-jax", action="store_true")
    parser.add_argument("--seed", type=int, default=0, help="which twelve nets `random` stands for")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--procs", type=int, default=1)
    parser.add_argument("--link", type=parse_rate, help="a rate as tc writes it, such as 1gbit")
    parser.add_argument("--auto-partition", action="store_true", help="the planner is told the rate of --link")
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--precision", choices=["kFloat32", "kTF32", "kBFloat16"], default="kFloat32")
    parser.add_argument("--within", type=float, default=86400,
                        help="seconds; with --gpu, PyTorch's modes that do not fit are named and left out")
    parser.add_argument("--job", default="", help="more top-level job.conf fields")
    parser.add_argument("--need", type=float, default=0, help="exit 1 if the geometric mean is below this")
    parser.add_argument("--need-each", type=float, default=0, help="exit 1 if any ratio is below this")
    args = parser.parse_intermixed_args()
    if args.link and args.procs < 2:
        parser.error("--link needs --procs 2 or more")
    if args.gpu and args.procs > 1:
        parser.error("--gpu times one process on one GPU; leave out --procs")
    if args.precision == "kTF32" and not args.gpu:
        parser.error("--precision kTF32 needs --gpu")
    if args.link:
        PrivateLink().limit(args.link)
    os.environ["TORCH_PYTHON"] = args.python  # It also exports the ONNX files.
    words = args.workloads or (GPU_WORKLOADS if args.gpu else STANDARD)
    sets = {"imported": list(IMPORTED), "random": [f"random{12 * args.seed + index}" for index in range(12)]}
    names = [name for word in words for name in sets.get(word, [word])]
    ratios = (compare_on_gpu if args.gpu else compare_on_cpu)(args, names)
    mean = statistics.geometric_mean(ratios)
    print(f"geometric mean {mean:.2f}, lowest {min(ratios):.2f}")
    sys.exit(len(ratios) < len(names) or mean < args.need or min(ratios) < args.need_each)


if __name__ == "__main__":
    main()
