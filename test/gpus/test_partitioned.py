"""Tensor-parallel layers (split by feature) on GPUs, and layers left whole."""

from layouts.asynchronous import AsynchronousTest
from layouts.harness import BY_FEATURE, HYBRID, STEPS, cluster

from gpus.harness import (
    BESIDE_CPU,
    COLLECTIVE,
    COLLECTIVE_OF_FOUR,
    GPU_PROCESSES,
    GPU_SERVERS,
    SHARED_GPU,
)

WIDE_GROUPS = cluster(nworker_groups=2, nworkers_per_group=2, nworkers_per_procs=4)


class PartitionedTest(AsynchronousTest):
    def test_one_answer(self):
        layouts = [
            COLLECTIVE_OF_FOUR,
            SHARED_GPU,
            GPU_SERVERS,
            BESIDE_CPU,
            GPU_PROCESSES,
        ]
        for split in (BY_FEATURE, HYBRID):
            self.assert_one_answer(f"{split} test_steps: -1", layouts)

    def test_a_gpu_without_samples_adds_zeros_to_the_sums(self):
        self.edit_job("batchsize: 8", "batchsize: 2")
        self.assert_one_answer(HYBRID, [COLLECTIVE_OF_FOUR])

    def test_resumes_bit_for_bit(self):
        self.run_job(HYBRID + COLLECTIVE + "train_steps: 8")
        self.run_job(HYBRID + COLLECTIVE, "-resume")
        self.assert_as_unbroken(STEPS, HYBRID + COLLECTIVE)

    def test_two_groups_in_turn_are_one_worker(self):
        self.on_each(
            self.check_two_groups_in_turn_are_one_worker,
            [
                f"{HYBRID} gpu: [0, 1, 2, 3] {WIDE_GROUPS}",
                f"{BY_FEATURE} gpu: [0, 1, -1] {WIDE_GROUPS}",
            ],
        )
