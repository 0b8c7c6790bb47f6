"""Nothing that a run has made is lost, or taken for another's."""

import os
import shutil
import signal

from e2e.harness import FOREVER, limit_file_size, wait_until
from layouts.harness import ENDLESS, PATIENT, TWO_PROCESSES, Follower, cluster, frozen

from defaults.harness import DefaultsTest, data, make_rows

TRAINING = f"{ENDLESS} disp_freq: 100 "
OUTPUT = data("validation_share: 0.2", """layer { name: "out" type: kCSVOutput
    srclayers: "scores" store_conf { path: "out.csv" } }""")


class LossesTest(DefaultsTest):
    def follow(self, override):
        follower = Follower(self, self.start_job(override))
        follower.until("Train @ step")
        return follower

    def terminate(self, follower):
        follower.process.terminate()
        follower.finish(128 + signal.SIGTERM)

    def test_a_run_whose_workspace_is_moved_or_taken_keeps_out_of_the_new_one(self):
        for remove, rescue in (
            (lambda: self.workspace.rename(self.folder / "old"), "old"),
            (lambda: shutil.rmtree(self.workspace), "ws.rescued1"),
        ):
            follower = self.follow(TRAINING)
            with frozen(follower.process.pid):
                remove()
                self.run_job()
            theirs = {k: v for k, v in self.snapshot().items() if self.workspace in k.parents}
            self.terminate(follower)
            self.assertEqual(len(self.saved_steps(rescue)), 1)
            self.assertEqual({k: k.is_file() and k.read_bytes() for k in self.workspace.rglob("*")}, theirs)

    def test_a_restart_refuses_changed_data(self):
        follower = self.follow(TRAINING + TWO_PROCESSES)
        self.write_rows(make_rows(100)[:-1] + make_rows(1, seed=5))
        follower.signal(1, signal.SIGKILL)
        self.assertIn("training data has changed", self.only_error(follower.finish(2)))

    def test_a_restart_adopts_no_other_workspace(self):
        for replaces in True, False:
            self.run_job(cluster(workspace='"older"'))
            follower = self.follow(TRAINING + TWO_PROCESSES)
            self.workspace.rename(self.folder / f"moved{replaces}")
            if replaces:
                (self.folder / "older").rename(self.workspace)
            follower.signal(1, signal.SIGKILL)
            self.assertIn("was moved", self.only_error(follower.finish(2)))

    def test_a_job_that_gives_up_saves_what_its_servers_hold(self):
        follower = self.follow(TRAINING + PATIENT + cluster(nworker_groups=3, max_restarts=0))
        follower.until("group 2, staleness")
        follower.signal(2, signal.SIGKILL)
        self.assertIn("rank 2", self.only_error(follower.finish(1)))
        self.assertEqual(len(self.saved_steps()), 1)

    def test_a_checkpoint_that_cannot_fit_is_found_at_the_start(self):
        self.refuse("", says=["ulimit -f"], preexec_fn=limit_file_size(500))

    def test_only_the_last_checkpoints_by_the_clock_are_kept(self):
        follower = self.follow(f"{FOREVER} disp_freq: 100 checkpoint_interval_s: 0.01 checkpoint_freq: 2000000000")
        for _ in range(6):
            follower.until("checkpoint to")
        self.terminate(follower)
        self.assertEqual(self.saved_steps()[0], 0)
        self.assertLessEqual(len(self.saved_steps()), 4)

    def test_pruning_counts_only_whole_checkpoints(self):
        self.run_job("checkpoint_freq: 20")
        for step in 40, 60:
            self.checkpoint(step).write_bytes(self.checkpoint(step).read_bytes()[:-1] + b"!")
        self.run_job("train_steps: 70 keep_checkpoints: 2", "-resume")
        self.assertEqual(self.saved_steps(), [20, 40, 60, 70])

    def test_output_files_are_rewound_with_the_run(self):
        for layout in "", TWO_PROCESSES:
            job = f"{layout} {OUTPUT} checkpoint_freq: 25 test_freq: 10 test_steps: 1"
            self.run_job(job)
            wanted = self.read_rows("out.csv")
            for step in 50, 60:
                self.checkpoint(step).unlink()
            self.run_job(job, "-resume")
            self.assertEqual(self.read_rows("out.csv"), wanted)

    def test_a_test_leaves_the_output_of_a_running_job_alone(self):
        self.run_job(OUTPUT + cluster(workspace='"other"'))
        follower = self.follow(TRAINING + OUTPUT)
        with frozen(follower.process.pid):
            before = (self.folder / "out.csv").read_bytes()
            self.run_job(OUTPUT, "-test", "-model", self.checkpoint(60, "other"))
            self.assertEqual((self.folder / "out.csv").read_bytes(), before)
        self.assertEqual(len(self.read_rows("out.csv.2")), 20)
        self.terminate(follower)

    def test_a_signal_saves_although_nobody_reads_the_log(self):
        process = self.start_job(f"{ENDLESS} disp_freq: 1")
        self.wait_for(process, "Train @ step")
        # Filling the pipe from here is quicker than waiting for the job to.
        pipe = os.open(f"/proc/{process.pid}/fd/2", os.O_WRONLY | os.O_NONBLOCK)
        self.addCleanup(os.close, pipe)
        with self.assertRaises(BlockingIOError):
            while True:
                os.write(pipe, b" " * 4096)
        process.terminate()
        wait_until(lambda: process.poll() is not None, "the job to end")
        self.assertEqual((process.returncode, len(self.saved_steps())), (143, 1))

    def test_resuming_a_finished_run_makes_up_its_report(self):
        self.run_job()
        (self.workspace / "report.html").unlink()
        self.run_job("", "-resume")
        self.assertIn("Finished", (self.workspace / "report.html").read_text())
        self.assertIn("Nothing to do", self.run_job("", "-resume"))
