"""Jobs of several workers that are stopped, or that fail while they train."""

import os
import select
import signal
from pathlib import Path

from e2e.formats import read_group_steps, write_kvfile
from e2e.harness import FOREVER, TIME_LIMIT_S, limit_file_size

from layouts.harness import (
    DOWNPOUR,
    ENDLESS,
    HOGWILD,
    SEPARATE_SERVERS,
    TRAINED_AND_SAVED,
    TWO_PROCESSES,
    TWO_WORKERS,
    LayoutTest,
    cluster,
    is_gone,
)


class SignalTest(LayoutTest):
    def test_a_signal_to_the_parent_or_any_rank_saves_the_next_step(self):
        # None stands for the parent.
        cases = [(None, signal.SIGTERM), (None, signal.SIGINT)]
        cases += [(0, signal.SIGINT), (1, signal.SIGTERM), (2, signal.SIGINT)]
        layout = cluster(nworkers_per_group=2, server_worker_separate=True)
        for count, (rank, number) in enumerate(cases, start=1):
            process, pids = self.start_training(layout + ENDLESS, "-resume")
            os.kill(pids.get(rank, process.pid), number)
            self.assertNotIn("error", self.finish(process, 128 + number))
            self.assertEqual(len(self.saved_steps()), count)
            self.assertTrue(all(map(is_gone, pids.values())))
        steps = self.saved_steps()[-1] + 5
        self.run_job(f"{layout} train_steps: {steps}", "-resume")
        self.assert_as_unbroken(steps, f"{layout} checkpoint_freq: 0")
        self.assertEqual(list(Path(self.temporary_folder).glob("*/run-*")), [])

    def test_ctrl_c_reaches_every_process_at_once(self):
        process, pids = self.start_training(DOWNPOUR + ENDLESS)
        for pid in [*pids.values(), process.pid]:
            os.kill(pid, signal.SIGSTOP)
        for number in (signal.SIGINT, signal.SIGCONT):
            for pid in [*pids.values(), process.pid]:
                os.kill(pid, number)
        self.assertEqual(self.finish(process, 130).count("Stopped by a signal"), 1)
        self.assertEqual(len(self.saved_steps()), 1)

    def test_the_signal_for_a_resize_means_nothing_to_other_jobs(self):
        process, pids = self.start_training(TWO_PROCESSES + ENDLESS)
        for pid in [process.pid, *pids.values()]:
            os.kill(pid, signal.SIGURG)
        self.wait_for(process, "Train @ step 3000 ")
        self.stop(process)

    def test_a_long_test_can_be_stopped(self):
        process, _ = self.start_training(
            f"{TWO_PROCESSES} test_after: 7 test_steps: 2000000000",
            until="Validation @ step 7",
        )
        self.stop(process)
        self.assertEqual(self.saved_steps(), [0, 5, 7])
        self.run_job(f"{TWO_PROCESSES} test_after: 7", "-resume")
        self.assert_as_unbroken(24, f"{TWO_PROCESSES} test_after: 7")

    def test_a_killed_rank_is_named_and_the_job_resumes(self):
        for rank in range(3):
            job = SEPARATE_SERVERS + cluster(max_restarts=0) + FOREVER
            process, pids = self.start_training(job, "-resume", until=TRAINED_AND_SAVED)
            os.kill(pids[rank], signal.SIGKILL)
            error = self.only_error(self.finish(process, 1))
            self.assertRegex(error, rf"rank {rank} \(pid {pids[rank]}.*-resume")
            self.assertTrue(all(map(is_gone, pids.values())))
        steps = self.saved_steps()[-1] + 6
        self.run_job(f"{SEPARATE_SERVERS} train_steps: {steps}", "-resume")
        self.assert_as_unbroken(steps, SEPARATE_SERVERS)

    def test_no_rank_outlives_a_killed_parent(self):
        process, pids = self.start_training(SEPARATE_SERVERS + ENDLESS)
        ranks = [os.pidfd_open(pid) for pid in pids.values()]
        self.assertEqual(len(ranks), 3)
        os.kill(pids[2], signal.SIGSTOP)  # Not even one that cannot notice.
        process.kill()
        for rank in ranks:
            self.addCleanup(os.close, rank)
            if not select.select([rank], [], [], TIME_LIMIT_S)[0]:
                signal.pidfd_send_signal(rank, signal.SIGKILL)
                self.fail("a rank is still running")


class FailureTest(LayoutTest):
    def test_divergence_keeps_the_last_good_checkpoint(self):
        self.edit_job("kBatchNorm", "kReLU")
        self.edit_job("type: kFixed base_lr: 0.01 warmup_steps: 8", "type: kFixedStep")
        job = """disp_freq: 0 updater { type: kSGD learning_rate {
                 fixedstep_conf { step: [0, 12] step_lr: [0.01, 1e30] } } }"""
        for layout in (TWO_WORKERS, TWO_PROCESSES, SEPARATE_SERVERS):
            error = self.only_error(self.run_job(job + layout, status=1))
            self.assertRegex(error, r"step 13: .*base_lr.*step10.safetensors")
            self.assertEqual(self.saved_steps(), [0, 5, 10])
        for layout in (DOWNPOUR, HOGWILD):
            # Either group may diverge first, and a test could be the one to see it.
            quiet = f"{job} {layout} warmup_steps: 6 test_freq: 0 validate_freq: 0"
            error = self.only_error(self.run_job(quiet, status=1))
            newest = self.checkpoint(self.saved_steps()[-1]).name
            self.assertRegex(error, rf"diverged.*base_lr.*{newest}")

    def test_a_test_loss_that_is_not_finite_costs_no_training(self):
        self.make_test_samples_overflow()
        for layout in (TWO_PROCESSES, DOWNPOUR):
            log = self.run_job(f"{layout} test_after: 8 validate_freq: 0", status=1)
            self.assertRegex(self.only_error(log), r"test loss is not finite.*step8")
            self.assertEqual(self.saved_steps(), [0, 5, 8])

    def test_unwritable_metrics_do_not_cost_the_model(self):
        for layout in (TWO_WORKERS, TWO_PROCESSES, DOWNPOUR, HOGWILD):
            log = self.run_job(
                layout + ENDLESS, status=1, preexec_fn=limit_file_size(20000)
            )
            self.assertIn("metrics.jsonl", self.only_error(log))
            [step] = self.saved_steps()
            saved = read_group_steps(self.checkpoint(step))
            for group, steps in self.reported_steps("train").items():
                self.assertGreater(saved[group], steps[-1])

    def test_a_full_disk_leaves_older_checkpoints_whole(self):
        self.run_job(f"{TWO_PROCESSES} train_steps: 8")
        log = self.run_job(
            TWO_PROCESSES, "-resume", status=1, preexec_fn=limit_file_size(3000)
        )
        self.assertRegex(self.only_error(log), r"step10.*too large.*step8.safetensors")
        self.run_job(TWO_PROCESSES, "-resume")
        self.assert_as_unbroken(24, TWO_PROCESSES)

    def test_data_that_changes_on_disk_does_not_cost_the_model(self):
        # Only a set of more than 64 MiB is read while the job runs.
        path = self.folder / "train.bin"
        self.edit_job("8 shape: [1, 8, 8]", "8 shape: [1, 256, 256]")
        for layout in (TWO_PROCESSES, DOWNPOUR):
            write_kvfile(path, [(i % 3, bytes(256 * 256)) for i in range(1030)])
            process, _ = self.start_training(
                f"{layout} {ENDLESS} test_freq: 0 validate_freq: 0"
            )
            os.truncate(path, 10)
            error = self.only_error(self.finish(process, 2))
            self.assertRegex(error, "train.bin.*changed while")
            self.assertEqual(len(self.saved_steps()), 1)
