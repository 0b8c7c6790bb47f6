"""Where workers are put, what is copied, and what the log says of both."""

import re
from collections import Counter

from layouts.harness import LayoutTest, cluster, merge_clusters

from gpus.harness import (
    BESIDE_CPU,
    COLLECTIVE,
    GPU_SERVERS,
    HOST_SERVERS,
    ONE_GPU,
    counts_in,
    simulating,
)

QUIET = " disp_freq: 0 checkpoint_freq: 0 test_freq: 0 validate_freq: 0 "
BATCH_BYTES = 8 * 2 * 4  # Labels, and the places of samples that the GPU has kept.
METRICS_BYTES = 2 * 8  # The sums of the loss and of the accuracy.


class TrafficTest(LayoutTest):
    def run_longer(self, job, steps=10, **settings):
        """Returns what `steps` more steps add to the counts once each worker has met each sample, and the log."""
        short, long = (
            self.run_job(f"{job} train_steps: {n}", env=simulating(**settings))
            for n in (121, 121 + steps)
        )
        added = counts_in(long)
        added.subtract(counts_in(short))
        return added, long

    def test_one_worker_copies_only_batches_and_replays_once_a_step(self):
        added, _ = self.run_longer(ONE_GPU + QUIET, steps=50)
        self.assertEqual(added, Counter(up=50 * BATCH_BYTES, launches=50, replays=50))

    def test_printed_metrics_are_read_and_reset(self):
        job = ONE_GPU + QUIET.replace("disp_freq: 0", "disp_freq: 10")
        added, log = self.run_longer(job, steps=50)
        self.assertEqual(log.count("Train @ step"), 13 + 5)
        self.assertEqual(
            added,
            Counter(
                up=50 * BATCH_BYTES + 5 * METRICS_BYTES,
                down=5 * METRICS_BYTES,
                launches=50,
                replays=50,
            ),
        )

    def test_a_collective_leaves_out_the_host(self):
        added, log = self.run_longer(COLLECTIVE + QUIET)
        self.assertIn("The 2 GPUs sum their gradients through NCCL", log)
        self.assertNotIn("Server", log)
        self.assertEqual([added["up"], added["down"]], [10 * BATCH_BYTES, 0])
        self.assertGreater(added["summed"], 0)

    def test_servers_on_gpus_copy_as_the_pair_and_the_job_allow(self):
        self.edit_job("kBatchNorm", "kReLU")  # Its sums would pass the host.
        direct = "GPUs 0 and 1 copy directly (GPUDirect peer access)"
        staged = "GPUs 0 and 1 copy through pinned host memory, as "
        carried = set()
        for field, peer_access, route in [
            ("", 1, direct),
            (cluster(gpu_copy="kPeer"), 1, direct),
            ("", 0, staged + "they have no peer access"),
            (cluster(gpu_copy="kStaged"), 1, staged + "gpu_copy asks"),
        ]:
            job = GPU_SERVERS + QUIET + field
            added, log = self.run_longer(job, peer_access=peer_access)
            self.assertEqual(re.findall("GPUs 0 and 1.*", log), [route])
            self.assertEqual(added["up"], 10 * BATCH_BYTES + added["down"])
            self.assertEqual(added["down" if route == direct else "peer"], 0)
            carried.add(added["down"] + added["peer"])
        [size] = carried
        self.assertGreater(size, 0)

    def test_servers_on_the_host_get_gradients_and_give_weights(self):
        self.edit_job("kBatchNorm", "kReLU")
        added, log = self.run_longer(BESIDE_CPU + QUIET)
        self.assertIn("GPU 1 reaches the servers through pinned host memory", log)
        values = 4 * 9 + 64 * 3 + 3  # Of w1, w2 and b2.
        self.assertEqual(added["down"], 10 * values * 4)
        self.assertEqual(added["up"], 10 * (values * 4 + BATCH_BYTES // 2))


class PlacementTest(LayoutTest):
    def test_the_list_is_dealt_over_the_workers_of_all_processes(self):
        job = "gpu: [3, -1, 1] train_steps: 1"
        log = self.run_job(job + cluster(nworkers_per_group=6, nworkers_per_procs=2))
        places = re.findall(r"Worker \(.*id = (\d)\)  start on (CPU|GPU \d)", log)
        self.assertEqual(
            [device for _, device in sorted(places)], ["GPU 3", "CPU", "GPU 1"] * 2
        )

    def test_servers_are_dealt_over_their_workers_gpus(self):
        log = self.run_job(GPU_SERVERS + "train_steps: 1")
        self.assertEqual(re.findall(r"Server .* start on GPU (\d)", log), ["0", "1"])

    def test_gpus_that_are_wasted_or_kept_apart_get_a_warning(self):
        job = "gpu: [0, 1] train_steps: 1"
        self.assertIn("gpu names 2 devices", self.run_job(job))
        for field, warnings in ("nworker_groups", 1), ("nworkers_per_group", 0):
            apart = self.run_job(job + cluster(**{field: 2}))
            self.assertEqual(apart.count("each GPU has a process of its own"), warnings)

    def test_check_gives_the_memory_of_each_gpu_and_changes_nothing(self):
        before = self.snapshot()
        for layout, gpus, placement in [
            (ONE_GPU, ["2"], "1 worker on GPU 2 (simulated"),
            (COLLECTIVE, ["0", "1"], "synchronous and sharded"),
            (BESIDE_CPU, ["1"], "on CPU, GPU 1 in turn"),
            (HOST_SERVERS, ["0", "1"], "3 processes"),
        ]:
            run = self.singa(
                "-conf", "job.conf", "-check", "-override", merge_clusters(layout)
            )
            self.assertEqual(re.findall(r"Memory on GPU (\d)", run.stdout), gpus)
            self.assertIn(placement, run.stdout)
            self.assertEqual(counts_in(run.stderr), Counter())
        self.assertEqual(self.snapshot(), before)

    def test_version_lists_the_gpus(self):
        listed = ", ".join(["simulated on the CPU"] * 4)
        self.assertIn(f"GPUs: {listed} (no CUDA)\n", self.singa("-version").stdout)
