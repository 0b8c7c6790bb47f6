"""The ways to split a net that schemes.py compares, what `singa -check` says of each, and what each sends."""
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from link import loopback_bytes
from timing import TIME_LIMIT_S
from workloads import Net, alexnet, mlp, speech

AUTOMATIC = "automatic"
HAND_WRITTEN = ("batch", "feature", "hybrid", "whole-loss")
SCHEMES = (*HAND_WRITTEN, AUTOMATIC)


class Subject(NamedTuple):
    title: str
    make: Callable[[Path], Net]
    batches: list[int]
    projected_batch: int  # Shared by all the hosts.


NETS = {
    "alexnet": Subject("AlexNet", alexnet, [16, 64], 512),
    "mlp": Subject("MLP", mlp, [64, 512], 512),
    "speech": Subject("Speech DNN", speech, [64, 256], 1024),
}


class Prediction(NamedTuple):
    splits: tuple[str, ...]  # Of the layers after the input.
    sent_bytes: int
    ms: float
    worker_gflops: float


def scheme_fields(net: Net, scheme: str) -> str:
    """The fields of `neuralnet` that split `net` by `scheme`."""
    whole_net = {"batch": "partition_dim: 0", "feature": "partition_dim: 1", AUTOMATIC: "auto_partition: true"}
    if scheme in whole_net:
        return whole_net[scheme]
    *body, loss = net.layers
    first_dense = next(index for index, name in enumerate(body) if name.startswith("innerproduct"))
    dims = dict.fromkeys(body[first_dense:], 1) | {loss: -1 if scheme == "whole-loss" else 0}
    return " ".join(f'layer {{ name: "{name}" partition_dim: {dim} }}' for name, dim in dims.items())


@dataclass
class JobFolder:
    """A net's data and job file, from which an override makes each case."""

    singa: str
    path: Path
    net: Net

    @classmethod
    def write(cls, singa: str, path: Path, name: str) -> "JobFolder":
        path.mkdir()
        net = NETS[name].make(path)
        (path / "job.conf").write_text(f'disp_freq: 1 cluster {{ workspace: "workspace" }}\n{net.conf()}')
        return cls(os.path.abspath(singa), path, net)

    def command(self, scheme: str, batch: int, link_gbps: float, procs: int = 2, steps: int = 1000000) -> list[str]:
        override = (f'train_steps: {steps} neuralnet {{ layer {{ name: "data" store_conf {{ batchsize: {batch} }} }} '
                    f"{scheme_fields(self.net, scheme)} }} cluster {{ nworkers_per_group: {procs} "
                    f"nservers_per_group: {procs} transport: kTcp link_gbps: {link_gbps} }}")
        return [self.singa, "-conf", "job.conf", "-override", override]

    def predict(self, scheme: str, batch: int, link_gbps: float, procs: int = 2) -> Prediction:
        check = subprocess.run([*self.command(scheme, batch, link_gbps, procs), "-check"], cwd=self.path, text=True,
                               capture_output=True, timeout=TIME_LIMIT_S, check=False)
        splits = re.findall(r"^  (?!data )\S+ +k\w+ +(batch|feature|whole)\b", check.stdout, re.MULTILINE)
        sent = re.search(r"Sent per step: (\d+) bytes", check.stdout)
        time = re.search(r"Predicted time per step: (\S+) ms .*worker_gflops: ([^,)]+)", check.stdout)
        if check.returncode or len(splits) != len(self.net.layers) - 1 or not sent or not time:
            sys.exit(f"{self.path.name}, {scheme}, {procs} processes: -check gave no splits, bytes and time:\n"
                     f"{check.stdout}{check.stderr}")
        return Prediction(tuple(splits), int(sent[1]), float(time[1]), float(time[2]))

    def count_bytes(self, scheme: str, batch: int, link_gbps: float, steps: int) -> float:
        """The loopback's bytes per step, from two whole runs that differ by `steps`.

        A step's traffic overlaps the next step, so counting between two reports would not be exact.
        """
        def whole_run(length: int) -> int:
            before = loopback_bytes()
            run = subprocess.run(self.command(scheme, batch, link_gbps, steps=length), cwd=self.path, text=True,
                                 capture_output=True, timeout=TIME_LIMIT_S, check=False)
            if run.returncode:
                sys.exit(f"{self.path.name}, {scheme}: singa did not train:\n{run.stderr}")
            shutil.rmtree(self.path / "workspace")
            return loopback_bytes() - before

        return (whole_run(1 + steps) - whole_run(1)) / steps
