"""One group with a process for each GPU. Both doubles for NCCL run most of these."""

import re
import signal

from e2e.harness import FOREVER
from hosts.harness import ScriptTest
from layouts import test_restarts
from layouts.harness import (
    BY_FEATURE,
    HYBRID,
    STEPS,
    Follower,
    LayoutTest,
    cluster,
    dense,
    layers,
    merge_clusters,
    workspace,
)
from models.harness import ModelTest
from models.nets import LANGUAGE, MACHINE, SEQUENCE

from gpus.harness import GPU_PROCESSES, simulating

THREE = " gpu: [2, 0, 1] " + cluster(nworkers_per_group=3)
PAIRS = " gpu: [0, 1, 2, 3] " + cluster(nworkers_per_group=4, nworkers_per_procs=2)
NCCL = "GPUs sum their gradients through NCCL"
SGD = " updater { type: kSGD momentum: 0.9 } "
WIDE = layers(dense("wide", "drop", 16000), 'name: "fc" srclayers: "wide"')


class AnswerTest(LayoutTest):
    def test_data_parallel_with_batch_norm(self):
        for layout in (GPU_PROCESSES, THREE, PAIRS):
            log = self.assert_one_answer("", [layout], steps=8)
            self.assertEqual(log.count(NCCL), 1)
            self.assertNotIn("Server", log)

    def test_a_model_of_several_bucket_sets(self):
        self.assert_one_answer(SGD + WIDE, [GPU_PROCESSES], steps=3)

    def test_a_norm_is_clipped_after_the_reduce_scatter(self):
        job = WIDE + " updater { type: kSGD momentum: 0.9 clip_norm: 0.1 } "
        self.assert_one_answer(job, [GPU_PROCESSES, PAIRS], steps=3)

    def test_split_layers_and_a_clipped_norm(self):
        for job in (BY_FEATURE, HYBRID + "updater { clip_norm: 0.1 }"):
            self.assert_one_answer(job, [THREE, PAIRS], steps=8)

    def test_a_rank_without_samples_stays_outside(self):
        self.edit_job("batchsize: 8", "batchsize: 2")
        self.assertIn(f"The 2 {NCCL}", self.assert_one_answer("", [THREE], steps=4))

    def test_resumes_bit_for_bit(self):
        job = HYBRID + GPU_PROCESSES
        self.run_job(job + "train_steps: 8")
        self.run_job(job, "-resume")
        self.assert_as_unbroken(STEPS, job)

    def test_every_rank_tests_the_best_model_after_early_stopping(self):
        job = "early_stopping { patience: 1 min_delta: 10 } test_steps: -1"
        self.run_job(job + workspace("one"))
        self.assertIn("Stopped early", self.run_job(job + THREE))
        self.assert_records_close(self.metrics(), self.metrics("one"))

    def test_a_shared_gpu_or_kstaged_passes_through_the_host(self):
        for layout, cause in [
            (" gpu: 1 " + cluster(nworkers_per_group=3), "workers share a GPU"),
            (GPU_PROCESSES + cluster(gpu_copy="kStaged"), "gpu_copy asks"),
        ]:
            log = self.assert_one_answer(SGD + WIDE, [layout], steps=3)
            self.assertIn(f"through pinned host memory, as {cause}", log)
            self.assertNotIn(NCCL, log)


class ModelsTest(ModelTest):
    def test_a_split_transformer(self):
        self.write_net(*LANGUAGE)
        halves = " micro_batches: 2 " + GPU_PROCESSES
        self.assert_one_answer(BY_FEATURE, [THREE, halves], 4)

    def test_split_sequences_and_rbms(self):
        for net in (SEQUENCE, MACHINE):
            self.write_net(*net)
            self.assert_one_answer("", [THREE + BY_FEATURE], 4)


class CostTest(LayoutTest):
    def test_neither_gradients_nor_split_values_reach_the_host(self):
        job = f"{BY_FEATURE} {GPU_PROCESSES} disp_freq: 0 checkpoint_freq: 0"
        job += " test_freq: 0 validate_freq: 0 "
        short, long = (
            sorted(re.findall(r"down=(\d+)", self.run_job(f"{job} train_steps: {n}")))
            for n in (4, 12)
        )
        self.assertEqual(len(short), 2)
        self.assertEqual(short, long)

    def test_each_gpu_keeps_only_its_share_of_the_optimiser_state(self):
        self.edit_job("batchsize: 8", "batchsize: 4")
        job = WIDE + "train_steps: 1 test_freq: 0 validate_freq: 0"
        four = " gpu: [0, 1, 2, 3] " + cluster(nworkers_per_group=4)
        # Weights, gradients and Adam's two arrays are 4.2 MiB each.
        self.run_job(job + four, env=simulating(memory=14 << 20))
        override = merge_clusters(job + four)
        check = self.singa("-conf", "job.conf", "-check", "-override", override)
        self.assertRegex(check.stdout, r"sharded.*4 processes(.|\n)*Sent per step: [1-9]")


class LossTest(test_restarts.RestartTest):
    def test_a_killed_rank_changes_no_bit(self):
        job = HYBRID + GPU_PROCESSES + " checkpoint_freq: 10 "
        follower = self.follow(job)
        for rank in (1, 0):
            pid = follower.signal(rank, signal.SIGKILL)
            follower.until(rf"rank {rank} \(pid {pid}\) was killed .*Restart")
            follower.until("Train @ step")
        self.assert_as_unbroken(self.stop_and_finish(follower, job), job)

    def test_a_frozen_rank_is_named_and_restarted(self):
        follower = self.follow(GPU_PROCESSES + test_restarts.IMPATIENT)
        pid = follower.signal(1, signal.SIGSTOP)
        follower.until(rf"\(pid {pid}.* has been (silent|stopped) for.*Restart")
        follower.until("Train @ step")
        steps = self.stop_and_finish(follower, GPU_PROCESSES)
        self.assert_as_unbroken(steps, GPU_PROCESSES)

    def test_a_call_that_hangs_restarts_the_job(self):
        job = GPU_PROCESSES + cluster(timeout_s=3, max_restarts=1)
        job += "checkpoint_freq: 0"
        log = self.run_job(job, status=1, env=simulating(bad_gpu=1, hanging_sum=28))
        self.assertRegex(log, r"no progress in 4.5 s.*Restart 1 of 1")


class UnderTheScriptTest(ScriptTest):
    def test_a_lost_rank_is_restarted_and_changes_no_bit(self):
        arguments = self.run_arguments(GPU_PROCESSES + FOREVER)
        follower = Follower(self, self.start_script(*arguments))
        follower.until("checkpoint to .*step10")
        follower.signal(1, signal.SIGKILL)
        follower.until("Restart 1")
        follower.until(NCCL)
        follower.until("checkpoint to")
        follower.process.terminate()
        follower.finish(128 + signal.SIGTERM)
        steps = self.saved_steps()[-1] + 3
        self.singa_run(f"{GPU_PROCESSES} train_steps: {steps}", "-resume")
        self.assert_as_unbroken(steps, GPU_PROCESSES)
