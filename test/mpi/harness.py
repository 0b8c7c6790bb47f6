"""Runs the small job under mpirun."""

import os
import subprocess
import threading

from e2e.harness import SINGA, TIME_LIMIT_S
from layouts.harness import LayoutTest, cluster, dense, layers, merge_clusters

from mpi.mpirun import mpirun

# Its 200,000 weights make several rounds of buckets, of which the last is short.
WIDE = layers(
    dense("wide", "drop", 500),
    dense("wider", "wide", 330),
    'name: "fc" srclayers: "wider"',
)


def workers(count):
    return cluster(nworkers_per_group=count)


class MpiTest(LayoutTest):
    """Jobs run under `launcher` while that is set."""

    launcher = ()
    program = SINGA

    def under(self, ranks, *options, **more):
        self.launcher = mpirun(ranks, *options, **more)
        return self

    def plainly(self):
        self.launcher = ()
        return self

    def start(self, *arguments, **options):
        process = subprocess.Popen(
            [*self.launcher, self.program, *arguments],
            cwd=self.folder,
            text=True,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            **options,
        )
        # Asked this way, mpirun also ends its ranks.
        deadline = threading.Timer(TIME_LIMIT_S, process.terminate)
        deadline.start()
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.terminate)
        self.addCleanup(deadline.cancel)
        return process

    def singa(self, *arguments, status=0, **options):
        process = self.start(*arguments, stdout=subprocess.PIPE, **options)
        stdout, stderr = process.communicate()
        self.assertEqual(process.returncode, status, stderr[-3000:])
        return subprocess.CompletedProcess(arguments, status, stdout, stderr)

    def start_job(self, override, *flags, **options):
        override = merge_clusters(override)
        return self.start("-conf", "job.conf", "-override", override, *flags, **options)

    def start_ranks(self, ranks, override, *flags, **options):
        """Returns mpirun once the job trains, and the pids by rank.

        mpirun passes on each rank's lines in its own time.
        """
        process, pids = self.under(ranks).start_training(override, *flags, **options)
        while len(pids) < ranks:
            line = process.stderr.readline()
            self.assertTrue(line)
            if " proc #" in line:
                rank = int(line.partition("#")[2].split()[0])
                pids[rank] = int(line.rpartition("= ")[2].rstrip(")\n"))
        return process, pids

    def assert_same_bits(self, steps, other):
        self.assertEqual(self.metrics(), self.metrics(other))
        self.assertEqual(
            self.checkpoint(steps).read_bytes(),
            self.checkpoint(steps, other).read_bytes(),
        )


def environment(**variables):
    return os.environ | {name: str(value) for name, value in variables.items()}
