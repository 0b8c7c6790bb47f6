"""Several groups on GPUs, each with weights of its own."""

from layouts.asynchronous import AsynchronousTest
from layouts.harness import cluster

from gpus.harness import TWO_SERVERS

TWO_GROUPS = cluster(nworker_groups=2, nworkers_per_procs=2)
# They would share their weights, but are on different devices.
OWN_GPUS = "gpu: [0, 1]" + TWO_GROUPS + TWO_SERVERS
BESIDE_CPU = "gpu: [0, -1]" + TWO_GROUPS
SAME_GPU = "gpu: 1" + TWO_GROUPS + cluster(share_memory=False)
WIDE_GROUPS = "gpu: [0, 1, 2, 3]" + cluster(
    nworker_groups=2, nworkers_per_group=2, nworkers_per_procs=4, gpu_copy="kStaged"
)
PROCESSES = "gpu: [0, 1]" + cluster(nworker_groups=2, nservers_per_group=2)
TWO_SERVER_GROUPS = "gpu: [0, 1, 2]" + cluster(
    nworker_groups=4,
    nworkers_per_procs=4,
    nserver_groups=2,
    nservers_per_group=2,
    nservers_per_procs=4,
    sync_freq=3,
)


class DownpourTest(AsynchronousTest):
    def test_every_batch_is_applied_once(self):
        self.on_each(
            self.check_every_batch_is_applied_once,
            [OWN_GPUS, BESIDE_CPU, SAME_GPU, WIDE_GROUPS, PROCESSES, TWO_SERVER_GROUPS],
        )

    def test_stopping_and_resuming_loses_no_batch(self):
        self.on_each(
            self.check_stopping_and_resuming_loses_no_batch,
            [TWO_SERVER_GROUPS, PROCESSES],
        )

    def test_the_final_test_comes_last_and_is_of_the_checkpoint(self):
        self.on_each(
            self.check_the_final_test_comes_last_and_is_of_the_checkpoint,
            [TWO_SERVER_GROUPS, BESIDE_CPU],
        )

    def test_staleness_is_reported_and_bounded(self):
        self.check_staleness_is_reported_and_bounded(OWN_GPUS)

    def test_two_groups_in_turn_are_one_worker(self):
        self.on_each(
            self.check_two_groups_in_turn_are_one_worker, [WIDE_GROUPS, BESIDE_CPU, PROCESSES]
        )
