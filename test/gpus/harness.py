"""Layouts on simulated GPUs, their mishaps, and what they count."""

import os
import re
from collections import Counter

from layouts.harness import SEPARATE_SERVERS, TWO_PROCESSES, TWO_WORKERS, cluster

FOUR_WORKERS = cluster(nworkers_per_group=4, nworkers_per_procs=4)
TWO_SERVERS = cluster(nservers_per_group=2, nservers_per_procs=2)

ONE_GPU = " gpu: 2 "
COLLECTIVE = " gpu: [0, 1] " + TWO_WORKERS
COLLECTIVE_OF_FOUR = " gpu: [3, 2, 1, 0] " + FOUR_WORKERS
SHARED_GPU = " gpu: 1 " + TWO_WORKERS
GPU_SERVERS = " gpu: [0, 1] " + FOUR_WORKERS + TWO_SERVERS
STAGED = GPU_SERVERS + cluster(gpu_copy="kStaged")
BESIDE_CPU = " gpu: [-1, 1] " + TWO_WORKERS
GPU_PROCESSES = " gpu: [0, 1] " + TWO_PROCESSES
HOST_SERVERS = " gpu: [0, 1] " + SEPARATE_SERVERS


def simulating(**settings):
    """An environment with the settings that test/accelerator/platform.cc lists."""
    return os.environ | {
        f"SINGA_SIMULATED_{name.upper()}": str(value)
        for name, value in settings.items()
    }


def counts_in(log):
    """Those of a job of one process."""
    [line] = re.findall(r"Simulated GPUs: (.*)", log)
    return Counter({name: int(n) for name, n in re.findall(r"(\w+)=(\d+)", line)})
