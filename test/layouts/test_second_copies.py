"""Checkpoints on several hosts. A host is a folder and a loopback address."""

import os
import random
import shutil
import signal
import time

from e2e.harness import FOREVER, write_job

from layouts.harness import TWO_PROCESSES, LayoutTest, cluster, layers, merge_clusters

ADDRESSES = {"a": "127.0.0.1", "b": "127.0.0.2", "c": "127.0.0.3"}
# Its checkpoints take several messages.
WIDE = layers('name: "fc" innerproduct_conf { num_output: 3000 }')


class SecondCopiesTest(LayoutTest):
    def setUp(self):
        super().setUp()
        self.job_id = 0
        for host in ADDRESSES:
            (self.folder / host).mkdir()
            write_job(self.folder / host)

    def start_on(self, hosts, override, *flags):
        """Starts a rank on each of `hosts`, in order."""
        self.job_id += 1
        home, ranks = self.folder, []
        override = merge_clusters(
            TWO_PROCESSES + cluster(nworkers_per_group=len(hosts)) + override
        )
        for rank, host in enumerate(hosts):
            self.folder = home / host
            ids = ["-singa_job", str(self.job_id), "-singa_rank", str(rank)]
            ranks.append(
                self.start_job(override, *ids, "-host", ADDRESSES[host], *flags)
            )
        self.folder = home
        return ranks

    def run_on(self, hosts, override, *flags, status=0):
        """Returns the log of rank 0."""
        ranks = self.start_on(hosts, override, *flags)
        logs = [self.finish(rank, status) for rank in ranks]
        return logs[0]

    def steps_on(self, host):
        return self.saved_steps(f"{host}/ws")

    def assert_unbroken_on(self, host, steps=24, override=""):
        self.workspace.symlink_to(f"{host}/ws")
        self.assert_as_unbroken(steps, TWO_PROCESSES + override)

    def damage(self, host, step):
        file = self.checkpoint(step, f"{host}/ws")
        file.write_bytes(file.read_bytes()[:-1] + b"!")

    def test_the_job_goes_on_without_the_host_of_rank_0(self):
        log = self.run_on("ab", f"{WIDE} train_steps: 8")
        self.assertRegex(log, r"rank 1 .*127.0.0.2.* keeps a second copy")
        self.assertEqual(self.steps_on("b"), [0, 5, 8])
        log = self.run_on("cb", f"{WIDE} train_steps: 12", "-resume")
        self.assertRegex(log, r"Fetched ws/checkpoint/step8.safetensors from rank 1")
        self.assertIn("Resuming at step 8", log)
        # The first host comes back, with an older workspace.
        log = self.run_on("ac", f"{WIDE} train_steps: 13", "-resume")
        self.assertIn("Resuming at step 12", log)
        self.assert_unbroken_on("a", 13, WIDE)

    def test_the_holder_can_go_on_alone(self):
        self.run_on("ab", "train_steps: 8")
        self.assertIn("Resuming at step 8", self.run_on("bb", "", "-resume"))
        self.assert_unbroken_on("b")

    def test_one_other_host_gets_the_copies_and_prunes_them(self):
        log = self.run_on("aabbc", "keep_checkpoints: 2")
        self.assertNotIn("warning", log)
        self.assertEqual(
            [self.steps_on(host) for host in "abc"], [[20, 24], [20, 24], []]
        )

    def test_a_shared_workspace_needs_no_copy(self):
        (self.folder / "a/ws").mkdir()
        (self.folder / "b/ws").symlink_to("../a/ws")
        self.assertIn("shares the workspace", self.run_on("ab", "train_steps: 8"))
        log = self.run_on("ba", "", "-resume")
        self.assertNotIn("Fetched", log)
        self.assertEqual(len(os.listdir(self.folder / "a/ws/checkpoint")), 7)
        self.assertFalse((self.folder / "a/ws/earlier").exists())
        self.assert_unbroken_on("a")

    def test_the_newest_whole_copy_is_taken(self):
        self.run_on("ab", "train_steps: 12")
        self.damage("a", 12)
        self.damage("b", 12)
        self.damage("a", 10)
        log = self.run_on("ab", "", "-resume")
        self.assertRegex(log, r"step12.safetensors.* of rank 1 .* is damaged")
        self.assertIn("Resuming at step 10", log)
        self.assertTrue(
            (self.folder / "a/ws/checkpoint/step10.safetensors.damaged").exists()
        )
        self.assert_unbroken_on("a")

    def test_only_damaged_copies_are_an_error(self):
        self.run_on("ab", "checkpoint_freq: 0")
        self.damage("b", 24)
        log = self.run_on("cb", "", "-resume", status=2)
        self.assertRegex(self.only_error(log), "no host has a whole checkpoint.*step24")

    def test_a_fresh_run_never_resumes_from_an_earlier_one(self):
        self.run_on("ab", "seed: 9")
        self.run_on("ac", "train_steps: 8")
        # The host that missed the fresh run has a later step of the earlier one.
        self.assertIn("Resuming at step 8", self.run_on("bc", "", "-resume"))
        self.assertEqual(self.saved_steps("b/ws/earlier/1"), [0, 5, 10, 15, 20, 24])
        self.assert_unbroken_on("b")

    def test_a_fresh_run_without_a_checkpoint_does_not_resume_an_earlier_one(self):
        self.run_on("ab", "seed: 9")
        ranks = self.start_on("cb", f"{FOREVER} checkpoint_freq: 0")
        self.wait_for(ranks[0], "Train @")
        for rank in ranks:
            rank.kill()
            rank.wait()
        self.assertIn("starting afresh", self.run_on("ab", "", "-resume"))
        self.assert_unbroken_on("a")

    def test_a_rank_0_that_wakes_up_late_publishes_nothing_new(self):
        draws = random.Random(1)
        for _ in range(3):
            first, second = self.start_on(
                "ab",
                f"{WIDE} {FOREVER} checkpoint_freq: 1 keep_checkpoints: 2",
                "-resume",
            )
            self.wait_for(first, "checkpoint to ws")
            time.sleep(draws.uniform(0, 0.05))
            first.send_signal(signal.SIGSTOP)
            second.kill()
            second.wait()
            first.send_signal(signal.SIGCONT)
            self.finish(first, 1)
            self.assertLessEqual(self.steps_on("a")[-1], self.steps_on("b")[-1])

    def test_a_host_that_cannot_hold_copies_is_passed_over_or_warned_of(self):
        (self.folder / "b/ws").write_text("no folder")
        self.assertNotIn("warning", self.run_on("abc", "checkpoint_freq: 0"))
        self.assertEqual(self.steps_on("c"), [24])
        log = self.run_on("ab", "checkpoint_freq: 0")
        self.assertRegex(log, r"step24.* no second copy.*rank 1 .*not a folder")
        self.assertEqual(self.steps_on("a"), [24])

    def test_a_checkpoint_that_diverges_at_once_makes_way_on_both(self):
        for host in "ab":
            job = self.folder / host / "job.conf"
            job.write_text(job.read_text().replace("kBatchNorm", "kReLU"))
        steep = "updater { type: kSGD learning_rate { base_lr: 1e30 } }"
        self.run_on("ab", f"checkpoint_freq: 1 {steep}", status=1)
        self.assertEqual([self.steps_on(host) for host in "ab"], [[0], [0]])

    def test_the_best_model_goes_along(self):
        job = "early_stopping { min_delta: 100 } train_steps: 8"
        self.run_on("ab", job)
        best = (self.folder / "a/ws/checkpoint/best.safetensors").read_bytes()
        shutil.rmtree(self.folder / "b/ws")
        self.run_on("ab", job.replace("8", "12"), "-resume")
        self.assertNotIn(
            "warning", self.run_on("cb", job.replace("8", "16"), "-resume")
        )
        self.assertEqual(
            (self.folder / "c/ws/checkpoint/best.safetensors").read_bytes(), best
        )
