"""A failure on one rank ends all, with one message and its exit status."""

import os
import signal

from e2e.harness import FOREVER
from layouts.harness import TRAINED_AND_SAVED, has_ended, start_impatient

from mpi.harness import WIDE, MpiTest, workers


class FailureTest(MpiTest):
    def with_rank_1_in(self, folder):
        """As if it ran on a host with other files."""
        script = f'[ "$OMPI_COMM_WORLD_RANK" != 1 ] || cd {folder}; exec "$@"'
        self.under(3).launcher += ["sh", "-c", script, "rank"]
        return self

    def test_files_that_only_one_rank_lacks(self):
        other = self.folder / "other"
        other.mkdir()
        self.with_rank_1_in("other").refuse(workers(3), says=["rank 1", "job.conf"])
        (other / "job.conf").write_text((self.folder / "job.conf").read_text())
        self.refuse(workers(3), says=["train.bin"])

    def test_divergence_in_the_midst_of_collectives(self):
        self.edit_job("kBatchNorm", "kReLU")
        self.edit_job("type: kFixed base_lr: 0.01 warmup_steps: 8", "type: kFixedStep")
        job = """disp_freq: 0 updater { type: kSGD learning_rate {
                 fixedstep_conf { step: [0, 12] step_lr: [0.01, 1e30] } } }"""
        log = self.under(3).run_job(job + WIDE + workers(3), status=1)
        self.assertRegex(self.only_error(log), r"step 13: .*step10.safetensors")
        self.assertEqual(self.saved_steps(), [0, 5, 10])

    def test_a_frozen_rank_is_named_and_ended(self):
        timeout_s, (process, pids) = start_impatient(
            lambda impatient: self.start_ranks(3, workers(3) + impatient + FOREVER)
        )
        os.kill(pids[0], signal.SIGSTOP)
        self.assertRegex(
            self.only_error(self.finish(process, 1)),
            rf"^ rank 0 \(pid {pids[0]}.* silent for {timeout_s} s",
        )
        self.assertTrue(all(map(has_ended, pids.values())))

    def test_a_killed_rank_ends_the_job_which_then_resumes(self):
        job = workers(2) + FOREVER
        process, pids = self.start_ranks(2, job, until=TRAINED_AND_SAVED)
        os.kill(pids[1], signal.SIGKILL)
        self.finish(process, 128 + signal.SIGKILL)
        self.assertTrue(all(map(has_ended, pids.values())))
        steps = self.saved_steps()[-1] + 6
        self.run_job(f"{workers(2)} train_steps: {steps}", "-resume")
        self.plainly().assert_as_unbroken(steps, workers(2))
