"""Jobs on one host that lose a process, and go on with no person involved."""

import math
import re
import signal
import statistics

from e2e.formats import read_group_steps
from e2e.harness import FOREVER

from layouts.harness import (
    DOWNPOUR,
    HYBRID,
    OVER_TCP,
    PATIENT,
    SEPARATE_SERVERS,
    SHORT_TIMEOUT_S,
    SMALL_PIPE,
    TWO_PROCESSES,
    Follower,
    LayoutTest,
    cluster,
    freeze,
    frozen,
    is_gone,
)

# A start-up that trips the timeout only costs a restart.
IMPATIENT = cluster(timeout_s=SHORT_TIMEOUT_S, max_restarts=20)
ONLY_TRAINING = " checkpoint_freq: 0 disp_freq: 12 test_freq: 0 validate_freq: 0 "
# Rank 0 has the server. Ranks 1 and 2 have a group each.
THREE_GROUPS = cluster(nworker_groups=3)
# Ranks 2 and 3 share group 1, and rank 4 has both servers.
WIDE_GROUPS = cluster(
    nworker_groups=2,
    nworkers_per_group=2,
    nservers_per_group=2,
    nservers_per_procs=2,
    server_worker_separate=True,
    transport="kTcp",
)


class RestartTest(LayoutTest):
    def follow(self, job, *flags):
        follower = Follower(self, self.start_job(f"{FOREVER} {job}", *flags))
        follower.until("Train @ step 12 ")
        return follower

    def stop_and_finish(self, follower, job):
        """Stops an endless job and lets it run a little more. Returns its steps."""
        follower.process.terminate()
        follower.finish(128 + signal.SIGTERM)
        self.assertTrue(all(map(is_gone, follower.all_pids)))
        steps = max(read_group_steps(self.checkpoint(self.saved_steps()[-1]))) + 4
        self.run_job(f"{job} train_steps: {steps}", "-resume")
        return steps


class SynchronousTest(RestartTest):
    def test_the_death_of_any_rank_changes_no_bit(self):
        for layout in (OVER_TCP, TWO_PROCESSES + HYBRID):
            job = layout + " checkpoint_freq: 10 "
            follower = self.follow(job)
            for rank in sorted(follower.pids):
                pid = follower.signal(rank, signal.SIGKILL)
                follower.until(rf"rank {rank} \(pid {pid}\) was killed .*Restart")
                follower.until("Train @ step")
            self.assert_as_unbroken(self.stop_and_finish(follower, job), job)
            self.assertNotIn("error", follower.log)

    def test_a_frozen_rank_is_killed_and_the_job_restarted(self):
        job = SEPARATE_SERVERS
        follower = self.follow(job + IMPATIENT)
        pid = follower.pids[2]
        self.freeze_until_the_others_end(follower.process, follower.pids, 2)
        follower.until(f"has been silent for {SHORT_TIMEOUT_S} s.*Restart")
        self.assertTrue(is_gone(pid))
        follower.until("Train @ step")
        # With the parent awake, either it or the other ranks may notice first.
        pid = follower.signal(1, signal.SIGSTOP)
        follower.until(rf"\(pid {pid}.* has been (silent|stopped) for.*Restart")
        self.assertTrue(is_gone(pid))
        follower.until("Train @ step")
        # Now nobody is left to notice but the parent.
        for rank in range(3):
            follower.signal(rank, signal.SIGSTOP)
        follower.until(f"has been stopped for {2 * SHORT_TIMEOUT_S} s.*Restart")
        follower.until("Train @ step")
        self.assert_as_unbroken(self.stop_and_finish(follower, job), job)

    def test_a_new_checkpoint_renews_the_restarts(self):
        follower = self.follow(TWO_PROCESSES + cluster(max_restarts=1))
        for _ in range(3):
            follower.signal(1, signal.SIGKILL)
            follower.until("Restart 1 of 1")
            follower.until("checkpoint to")
        follower.process.terminate()
        follower.finish(128 + signal.SIGTERM)

    def test_restarts_are_counted(self):
        follower = self.follow(TWO_PROCESSES + cluster(max_restarts=1) + ONLY_TRAINING)
        follower.signal(1, signal.SIGKILL)
        follower.until("Restart 1 of 1")
        follower.until("Train @ step")
        pid = follower.signal(0, signal.SIGKILL)
        log = follower.finish(1)
        self.assertIn("cluster.max_restarts", log)
        self.assertRegex(self.only_error(log), rf"rank 0 \(pid {pid}\).*-resume")

    def test_a_restart_does_not_resume_an_earlier_run(self):
        self.run_job(TWO_PROCESSES + "seed: 1")
        follower = Follower(self, self.start_job(f"{TWO_PROCESSES} seed: 2 {FOREVER}"))
        follower.until("proc #1")
        follower.signal(1, signal.SIGKILL)
        follower.until("Restart 1")
        follower.until("Train @ step")
        job = TWO_PROCESSES + "seed: 2"
        self.assert_as_unbroken(self.stop_and_finish(follower, job), job)

    def test_wrong_input_and_divergence_are_not_retried(self):
        self.edit_job("kBatchNorm", "kReLU")
        wild = "updater { type: kSGD learning_rate { base_lr: 1e30 } }"
        log = self.run_job(TWO_PROCESSES + wild, status=1)
        self.assertNotIn("Restart", log)
        (self.folder / "test.bin").unlink()
        self.assertNotIn("Restart", self.run_job(TWO_PROCESSES, status=2))

    def test_a_job_that_the_console_kills_stays_dead(self):
        follower = self.follow(TWO_PROCESSES)
        self.singa("-console", "kill", "-singa_job", "0")
        self.assertNotIn("Restart", follower.finish(1))


class AsynchronousTest(RestartTest):
    def assert_every_step_reported_once(self, steps, groups):
        self.assertEqual(read_group_steps(self.checkpoint(steps)), [steps] * groups)
        wanted = list(range(0, steps, 3))
        self.assertEqual(
            self.reported_steps("train"), dict.fromkeys(range(groups), wanted)
        )

    def lose_a_group(self, follower, rank, number, group, ranks):
        before = dict(follower.pids)
        follower.signal(rank, number)
        follower.until("Restart .* the other groups go on")
        follower.until(rf"Worker \(group = {group}")
        follower.until(f"group {group}, staleness")
        replaced = {rank for rank in before if follower.pids[rank] != before[rank]}
        self.assertEqual(replaced, ranks)

    def test_a_killed_group_rejoins_with_the_current_weights(self):
        job = THREE_GROUPS + " checkpoint_freq: 50 test_freq: 0 validate_freq: 0 "
        follower = self.follow(job)
        follower.until(r"step 300 .*group 1,")
        self.lose_a_group(follower, 1, signal.SIGKILL, group=1, ranks={1})
        self.lose_a_group(follower, 2, signal.SIGKILL, group=2, ranks={2})
        self.assertNotIn("Resuming", follower.log)
        self.assert_every_step_reported_once(self.stop_and_finish(follower, job), 3)
        losses = [report["loss"] for report in self.reports("train")[1]]
        # Half the loss of chance. The first report is no measure of that, since
        # the other groups may have trained before it.
        self.assertLess(statistics.mean(losses[100:]), math.log(3) / 2)

    def test_the_ranks_of_a_group_come_back_together(self):
        job = WIDE_GROUPS + cluster(max_staleness=2) + " checkpoint_freq: 20 "
        follower = self.follow(job)
        self.lose_a_group(follower, 3, signal.SIGKILL, group=1, ranks={2, 3})
        self.assert_every_step_reported_once(self.stop_and_finish(follower, job), 2)

    def test_the_others_train_while_a_group_is_frozen(self):
        follower = self.follow(THREE_GROUPS + PATIENT + ONLY_TRAINING)
        follower.until("group 2, staleness")
        with frozen(follower.pids[2]):
            reached = self.reported_steps("train").get(1, [0])[-1]
            follower.until(rf"step {reached + 600} .*group 1, staleness")
        follower.process.terminate()
        self.assertNotIn("Restart", follower.finish(128 + signal.SIGTERM))

    def test_a_frozen_group_is_replaced_while_the_others_go_on(self):
        follower = self.follow(THREE_GROUPS + IMPATIENT + ONLY_TRAINING)
        pid = follower.signal(2, signal.SIGSTOP)
        seen = len(follower.log)
        follower.until(rf"rank 2 \(pid {pid}\) has been silent.*other groups go on")
        follower.until(r"Worker \(group = 2")
        follower.until("group 2, staleness")
        follower.process.terminate()
        self.assertNotIn("Resuming", follower.finish(128 + signal.SIGTERM)[seen:])

    def test_a_job_waits_for_a_lost_group_before_it_ends(self):
        job = THREE_GROUPS + IMPATIENT
        job += " train_steps: 600 checkpoint_freq: 0 warmup_steps: 300"
        # The unread log holds the job in its warm-up, before group 2 has begun.
        process, pids = self.start_training(job, pipesize=SMALL_PIPE)
        freeze(pids[2])
        self.assertRegex(self.finish(process, 0), rf"\(pid {pids[2]}\).*Restart")
        self.assert_every_step_reported_once(600, 3)

    def test_a_lost_server_is_recovered_from_the_checkpoint(self):
        job = DOWNPOUR + " checkpoint_freq: 10 "
        follower = self.follow(job)
        follower.until("checkpoint to .*step30")
        follower.signal(1, signal.SIGKILL)
        resumed = re.search(r"\d+$", follower.until("Resuming at step").strip())
        self.assertGreaterEqual(int(resumed[0]), 30)
        self.assert_every_step_reported_once(self.stop_and_finish(follower, job), 2)
