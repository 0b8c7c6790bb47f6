"""Simulated GPUs under mpirun, with NCCL and without."""

import re

from gpus.harness import simulating
from layouts.harness import STEPS, cluster, workspace

from mpi.harness import WIDE, MpiTest, workers

JOB = f"{WIDE} {workers(3)} test_freq: 0 validate_freq: 0 checkpoint_freq: 0"
WEIGHT_BYTES = 4 * (64 * 500 + 500 * 330)  # Of the two wide layers.


def downloads(log):
    """The bytes that left each rank's GPU for the host."""
    return [int(count) for count in re.findall(r"Simulated GPUs: .*down=(\d+)", log)]


class GpuTest(MpiTest):
    def train(self, gpus):
        self.plainly().run_job(JOB + workspace("cpu"))
        log = self.under(3).run_job(f"{JOB} gpu: {gpus}")
        self.assert_records_close(self.metrics(), self.metrics("cpu"))
        self.assert_checkpoints_close(
            self.checkpoint(STEPS), self.checkpoint(STEPS, "cpu")
        )
        return log

    def test_gradients_go_through_pinned_memory_beside_a_cpu_rank(self):
        log = self.train([2, -1, 1])
        for rank, gpu in ((0, 2), (2, 1)):
            self.assertIn(f"id = {rank})  start on GPU {gpu}", log)
        self.assertIn("pinned host memory, as a worker is on the CPU", log)
        self.assertGreater(min(downloads(log)), STEPS * WEIGHT_BYTES)

    def test_distinct_gpus_use_nccl(self):
        log = self.train([0, 1, 2])
        self.assertIn("The 3 GPUs sum their gradients through NCCL", log)
        # Little more than a third of the checkpoint, which has Adam's state.
        self.assertLess(max(downloads(log)), 2 * WEIGHT_BYTES)

        job = f"{JOB} gpu: [0, 1, 2] {workspace('resumed')}"
        self.run_job(f"{job} train_steps: 9")
        self.run_job(job, "-resume")
        self.assert_same_bits(STEPS, "resumed")

    def test_gpu_copy_is_obeyed_or_refused(self):
        job = f"{workers(2)} gpu: [0, 1]"
        self.under(2).refuse(
            f"{workers(2)} gpu: 1" + cluster(gpu_copy="kPeer"),
            says=["kPeer", "workers share a GPU"],
        )
        log = self.run_job(job + cluster(gpu_copy="kStaged"))
        self.assertIn("pinned host memory, as gpu_copy asks", log)

    def test_a_broken_gpu_ends_every_rank(self):
        log = self.under(2).run_job(
            f"{workers(2)} gpu: [0, 1]",
            status=1,
            env=simulating(bad_gpu=1, failing_kernel=300),
        )
        self.assertIn("a kernel failed on GPU 1", self.only_error(log))
