"""bin/singa-run.sh over ssh and ZooKeeper, on three hosts that share no disk."""

import contextlib
import os
import re
import signal
import time
from pathlib import Path

from e2e.formats import read_group_steps
from e2e.harness import FOREVER
from layouts.harness import (
    PATIENT,
    UNTRAINED_FIRST_TEST,
    Follower,
    cluster,
    start_impatient,
)

from hosts.harness import HEADER, NetworkTest

SYNCHRONOUS = cluster(nworkers_per_group=3, nservers_per_group=3)
# A start-up that trips the timeout only costs a restart.
IMPATIENT = cluster(timeout_s=4, max_restarts=20)
# Ranks 0 and 1 have a group each, and rank 2 the servers.
DOWNPOUR = cluster(
    nworker_groups=2,
    nservers_per_group=2,
    nservers_per_procs=2,
    server_worker_separate=True,
)
OWN_VARIABLES = {b"=".join(pair) for pair in os.environb.items()}


class ClusterTest(NetworkTest):
    def watch_ranks(self):
        pids = [pid for host in self.hosts for pid in host.singa_pids()]
        self.assertEqual(len(pids), 3)
        return self.watch(pids)

    def test_synchronous_with_a_resume_gives_one_workers_result(self):
        name = r"""name: "it's {a} \"$job\" `b`; *" """
        output, log = self.singa_run(SYNCHRONOUS + name + "train_steps: 8")
        self.assertEqual(re.findall(r"Executing @ (\S+) :", output), self.addresses)
        ranks = sorted(re.findall(r"proc #(\d) -> ([\d.]+):", log))
        self.assertEqual([address for _, address in ranks], self.addresses)
        _, log = self.singa_run(SYNCHRONOUS, "-resume")
        self.assertIn("Resuming at step 8", log)

        self.assertFalse((self.home / "ws").exists())
        copy = self.checkpoint(24, self.hosts[1].disk / "ws")
        self.assertEqual(copy.read_bytes(), self.checkpoint(24).read_bytes())
        self.run_job(cluster(workspace='"one"'))
        self.assert_records_close(self.metrics(), self.metrics("one"))
        self.assert_checkpoints_close(self.checkpoint(24), self.checkpoint(24, "one"))
        # The profile was read.
        self.assertTrue(all(any((h.disk / "tmp").iterdir()) for h in self.hosts))

    def test_downpour_learns_with_no_data_on_the_servers_host(self):
        for file in self.hosts[2].disk.glob("*.bin"):
            file.unlink()
        self.singa_run(DOWNPOUR + UNTRAINED_FIRST_TEST + "train_steps: 60")
        self.singa_run(DOWNPOUR + "train_steps: 120", "-resume")
        self.assertEqual(read_group_steps(self.checkpoint(120)), [120, 120])
        tests = self.reports("test")[0]
        self.assertLess(tests[-1]["loss"], tests[0]["loss"] / 2)

    def test_a_group_rejoins_although_its_rank_holds_the_only_copies(self):
        job = f"{FOREVER} checkpoint_freq: 5 keep_checkpoints: 2"
        process = self.start_script(
            *self.run_arguments(job + cluster(nworker_groups=2))
        )
        follower = Follower(self, process)
        follower.until("checkpoint to .*step20")
        os.kill(self.hosts[1].outer_pid(follower.pids[1]), signal.SIGKILL)
        follower.until("the other groups go on")
        follower.until(r"Worker \(group = 1")
        follower.until("group 1, staleness")
        process.terminate()
        self.assertNotIn("Resuming", follower.finish(128 + signal.SIGTERM))
        copies = self.saved_steps(self.hosts[1].disk / "ws")
        self.assertEqual(copies[-1], self.saved_steps()[-1])

    def test_the_console_lists_and_kills_the_job(self):
        process, job_id = self.start_endless(DOWNPOUR)
        self.assertEqual(self.console("list"), f"{HEADER}{job_id:10}|3         \n")
        self.assertEqual([host for host, _ in self.processes(job_id)], self.addresses)
        await_end = self.watch_ranks()
        self.console("kill", job_id)
        await_end()
        self.assertIn("was killed by signal 9", self.finish(process, 1))
        self.assertEqual(self.console("list"), HEADER)

    def test_ctrl_c_saves_and_a_killed_script_leaves_no_rank(self):
        process, _ = self.start_endless(SYNCHRONOUS)
        os.killpg(process.pid, signal.SIGINT)
        self.assertNotIn("error", self.finish(process, 128 + signal.SIGINT))
        self.assertEqual(len(self.saved_steps()), 1)

        process, _ = self.start_endless(SYNCHRONOUS)
        await_end = self.watch_ranks()
        os.killpg(process.pid, signal.SIGKILL)
        await_end()

    def test_a_host_that_is_cut_off_is_named(self):
        # The peers must notice well before ZooKeeper's session of two timeouts ends.
        _, (process, _) = start_impatient(
            lambda impatient: self.start_endless(SYNCHRONOUS + impatient), timeout_s=8
        )
        await_end = self.watch_ranks()
        self.hosts[2].cut_off()
        log = self.finish(process, 1)
        self.assertRegex(log, r"singa: error: .*rank 2 .*10\.0\.0\.3.*(silent|lost)")
        await_end()

    def test_every_hosts_problems_are_named_before_any_rank_starts(self):
        more = [self.make_host(number) for number in (4, 5)]
        lines = [*self.addresses, *(host.address for host in more)]
        (self.home / "conf/hostfile").write_text("\n".join(lines))
        (self.hosts[0].disk / "test.bin").unlink()
        (self.hosts[1].disk / "singa").unlink()
        self.hosts[2].process.kill()
        self.hosts[2].process.wait()
        (more[1].disk / "train.bin").write_bytes(b"cut short")
        job = cluster(nworkers_per_group=5) + PATIENT
        output, log = self.singa_run(job, status=1)
        error = self.only_error(log)
        self.assertIn('10.0.0.1: "test.bin" is missing', error)
        self.assertIn("10.0.0.2: singa did not start", error)
        self.assertIn("10.0.0.3: ssh failed", error)
        self.assertRegex(error, r'"train.bin" has (9 bytes|.* but 9 on 10.0.0.5)')
        self.assertNotIn("Executing", output)
        self.assertEqual(self.console("list"), HEADER)

    def test_hosts_need_neither_the_job_file_nor_zookeeper(self):
        self.configure()
        for host in self.hosts:
            (host.disk / "job.conf").unlink()
        self.singa_run(SYNCHRONOUS)
        self.assertEqual(self.saved_steps()[-1], 24)

    def follow(self, job):
        quiet = f"{job} {FOREVER} disp_freq: 10 validate_freq: 0 test_freq: 0"
        follower = Follower(self, self.start_script(*self.run_arguments(quiet)))
        follower.until("checkpoint to .*step20")
        return follower

    def test_the_job_survives_the_host_of_rank_0(self):
        follower = self.follow(SYNCHRONOUS + IMPATIENT)
        self.hosts[0].cut_off()
        follower.until("10.0.0.1 does not answer, so rank 0 moves to")
        resumed = re.search(r"step (\d+)", follower.until("Resuming at step"))
        self.assertGreaterEqual(int(resumed[1]), 20)
        follower.until("Train @ step")
        follower.process.terminate()
        follower.finish(128 + signal.SIGTERM)

    def test_the_groups_of_one_host_use_one_restart(self):
        follower = self.follow(cluster(nworker_groups=6) + IMPATIENT)
        self.hosts[2].cut_off()
        for _ in range(2):
            follower.until("10.0.0.3 does not answer, so rank [25] moves to")
        follower.until("group [25], staleness")
        follower.process.terminate()
        log = follower.finish(128 + signal.SIGTERM)
        counts = re.findall(r"rank [25] on 10.0.0.3.*Restart (\d+) of", log)
        self.assertEqual(counts, counts[:1] * 2, log)

    def test_a_signal_saves_while_the_holder_of_copies_is_away(self):
        follower = self.follow(cluster(nworker_groups=2) + IMPATIENT)
        follower.until("Train @ step")
        self.hosts[1].cut_off()
        follower.until("the other groups go on")
        follower.process.terminate()
        log = follower.finish(128 + signal.SIGTERM)
        self.assertIn("Stopped by a signal", log)
        self.assertIn("checkpoint to", log.partition("the other groups go on")[2])

    def test_zookeeper_and_the_network_may_be_away_for_a_moment(self):
        follower = self.follow(SYNCHRONOUS + " checkpoint_freq: 20")
        self.script("zk-service.sh", "stop")
        self.hosts[1].cut_off()
        time.sleep(1)
        self.hosts[1].plug_in()
        self.script("zk-service.sh", "start")
        follower.catch_up()
        follower.until("checkpoint to")
        follower.process.terminate()
        self.assertNotIn("Restart", follower.finish(128 + signal.SIGTERM))

    def test_the_key_is_on_no_command_line_and_in_no_log(self):
        follower = self.follow(SYNCHRONOUS)
        texts = []
        for name in ("cmdline", "environ"):
            for file in Path("/proc").glob(f"[0-9]*/{name}"):
                with contextlib.suppress(OSError):
                    text = file.read_bytes()
                    texts += set(text.split(b"\0")) - OWN_VARIABLES
        follower.process.terminate()
        log = follower.finish(128 + signal.SIGTERM) + follower.process.stdout.read()
        texts.append(log.encode())
        files = (self.scratch / "log").rglob("*")
        texts += [file.read_bytes() for file in files if file.is_file()]
        self.assertEqual([t for t in texts if re.search(rb"[0-9a-f]{64}", t)], [])
