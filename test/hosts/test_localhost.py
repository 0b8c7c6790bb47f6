"""The scripts in bin/ on this host, with nothing set up or with ZooKeeper."""

import os
import signal
import socket
import subprocess

from e2e.harness import FOREVER
from layouts.harness import (
    PATIENT,
    SEPARATE_SERVERS,
    SHORT_TIMEOUT_S,
    TWO_PROCESSES,
    Follower,
    cluster,
)

from hosts.harness import HEADER, ScriptTest


class RunTest(ScriptTest):
    def test_several_processes_give_the_answer_of_singa_alone(self):
        output, _ = self.singa_run(SEPARATE_SERVERS)
        self.assertRegex(
            output,
            r"\AUnique JOB_ID is 0\nRecord job information to .*/log/job-info/job-0-"
            r"\d{8}-\d{6}\n(Executing : ./singa .*\n){3}\Z",
        )
        (hosts,) = self.scratch.glob("log/job-info/*/job.hosts")
        self.assertEqual(hosts.read_text(), "localhost\n" * 3)
        self.assert_as_unbroken(24, SEPARATE_SERVERS)
        self.assertEqual(self.console("list"), HEADER)

    def test_a_test_takes_one_process(self):
        self.run_job()
        output, log = self.singa_run(TWO_PROCESSES, "--test")
        self.assertEqual(output.count("Executing"), 1)
        self.assertIn("accuracy = ", log)

    def test_the_first_error_of_the_ranks_is_shown_with_their_status(self):
        (self.home / "test.bin").write_bytes(b"no records")
        _, log = self.singa_run(TWO_PROCESSES, status=2)
        self.assertIn("test.bin", self.only_error(log))

    def test_what_a_rank_prints_is_passed_on(self):
        output, _ = self.singa_run(TWO_PROCESSES, "-check")
        self.assertIn("synchronous", output)

    def test_mistakes_start_nothing(self):
        for arguments, words in [
            ([], "usage"),
            (["-conf"], "-conf needs a value"),
            (["-conf=absent.conf"], 'no job file "absent.conf"'),
            (["-conf", "job.conf", "-override", "sede: 1"], "sede"),
            (["-conf", "job.conf", "-singa_job", "3"], "sets -singa_job itself"),
        ]:
            output, log = self.script("singa-run.sh", *arguments, status=2)
            self.assertEqual((output, log.count("error:")), ("", 1), log)
            self.assertIn(words, log)

    def write_program(self, text):
        program = self.home / "my program"
        program.write_text(f"#!/bin/bash\n{text}\n")
        program.chmod(0o755)
        return "./my program"

    def test_another_program_gets_its_arguments_intact(self):
        program = self.write_program('printf "%s\\0" "$@" >arguments; exit 7')
        odd = ["a 'b' \"c\"", "$(touch x) `y`; * {1,2}\n\\", ""]
        self.script("singa-run.sh", "-exec", program, *odd, status=7)
        self.assertEqual((self.home / "arguments").read_text().split("\0")[:3], odd)

    def test_a_wrapper_that_closes_descriptors_is_explained(self):
        program = self.write_program('exec {SINGA_SUPERVISOR}<&-; exec ./singa "$@"')
        _, log = self.singa_run("", "-exec", program, status=2)
        self.assertIn("has closed descriptor", log)

    def test_a_flag_that_is_turned_off_is_off(self):
        output, _ = self.singa_run(TWO_PROCESSES, "-test=0", "-check=No")
        self.assertEqual(output.count("Executing"), 2)

    def test_an_elastic_job_starts_with_its_own_groups(self):
        job = cluster(elastic=True, nworker_groups=2, nworkers_per_procs=4)
        _, log = self.singa_run(job)
        self.assertEqual(self.reports("train").keys(), {0, 1})
        self.assertNotIn("second copy", log)

    def test_what_cannot_be_elastic_is_refused_by_a_check_too(self):
        groups = cluster(elastic=True, nworker_groups=2)
        for more, words in [
            (cluster(max_worker_groups=1), "raise it"),
            (cluster(nserver_groups=2), "one server group"),
            (cluster(nservers_per_group=3), "only servers"),
            (cluster(nworker_groups=1, server_worker_separate=True), "move with"),
            (" epochs: 1 ", "write train_steps"),
        ]:
            self.assertIn(words, self.singa_run(groups + more, status=2)[1])
            self.assertIn(words, self.run_job(groups + more, "-check", status=2))

    def test_a_missing_program_is_explained(self):
        _, log = self.singa_run("", "-exec", "./absent", status=2)
        self.assertIn('-exec names "./absent"', log)

    def test_a_rank_that_fails_alone_ends_the_others(self):
        program = self.write_program('[[ ${*: -1} != 1 ]] || exit 5; exec ./singa "$@"')
        override = TWO_PROCESSES + PATIENT
        _, log = self.singa_run(override, "-exec", program, status=5)
        self.assertIn("exited with status 5", log)

    def test_a_signal_saves_and_stops(self):
        for send, number in [
            (os.killpg, signal.SIGINT),
            (os.kill, signal.SIGINT),
            (os.killpg, signal.SIGHUP),
            (os.kill, signal.SIGTERM),
            (os.kill, signal.SIGUSR1),
            (os.killpg, signal.SIGUSR1),
        ]:
            process, _ = self.start_endless(SEPARATE_SERVERS)
            send(process.pid, number)
            log = self.finish(process, 128 + number)
            self.assertNotIn("error", log)
            self.assertEqual(len(self.saved_steps()), 1, log)

    def test_a_signal_wakes_a_frozen_rank_and_no_other(self):
        program = self.write_program("""
            trap 'touch "woken${*: -1}"' CONT
            trap 'touch "told${*: -1}"' TERM
            echo ready >&2
            [[ ${*: -1} == 0 ]] || kill -s STOP $$
            until [[ -e told0 && -e told1 && -e woken1 ]]; do sleep 0.05; done
            exit 143""")
        job = self.run_arguments(TWO_PROCESSES, "-exec", program)
        follower = Follower(self, self.start_script(*job))
        for _ in range(2):
            follower.until("ready")
        follower.process.terminate()
        follower.finish(128 + signal.SIGTERM)
        self.assertEqual([file.name for file in self.home.glob("woken*")], ["woken1"])

    def test_no_rank_outlives_a_killed_script(self):
        process, job_id = self.start_endless(SEPARATE_SERVERS)
        pids = [pid for _, pid in self.processes(job_id)]
        await_end = self.watch(pids)
        os.kill(pids[1], signal.SIGSTOP)
        process.kill()
        await_end()

    def test_a_killed_rank_is_named(self):
        process, job_id = self.start_endless(TWO_PROCESSES + cluster(max_restarts=0))
        os.kill(self.processes(job_id)[1][1], signal.SIGKILL)
        log = self.finish(process, 1)
        self.assertRegex(log, r"rank 1 \(pid \d+\) was killed by signal 9")

    def follow(self, job):
        process = self.start_script(*self.run_arguments(job + FOREVER))
        follower = Follower(self, process)
        follower.until("checkpoint to .*step10")
        return follower

    def test_even_a_job_of_one_process_is_restarted(self):
        # Without peers, the timeout only says how long a process may stay stopped.
        follower = self.follow(cluster(timeout_s=1, max_restarts=1))
        for number in (signal.SIGKILL, signal.SIGSTOP):
            follower.signal(0, number)
            follower.until("(killed by signal 9|stopped for 2 s).*Restart 1 of 1")
            follower.until("Resuming at step")
            follower.until("checkpoint to")
        follower.process.terminate()
        follower.finish(128 + signal.SIGTERM)
        steps = self.saved_steps()[-1] + 3
        self.run_job(f"train_steps: {steps}", "-resume")
        self.assert_as_unbroken(steps)

    def test_a_restart_uses_the_job_as_it_was_and_keeps_the_workspace(self):
        # A restart waits for a word from this test.
        program = self.write_program("""
            [[ ! -e hold ]] || { echo held >&2; read -r <hold; }
            exec ./singa "$@" """)
        job = self.run_arguments(FOREVER, "-exec", program)
        follower = Follower(self, self.start_script(*job))
        follower.until("checkpoint to .*step10")
        os.mkfifo(self.home / "hold")
        follower.signal(0, signal.SIGKILL)
        follower.until("held")
        self.assertIn("in use by another", self.run_job(status=2))
        (self.home / "job.conf").write_text("no job")
        (self.home / "hold").write_text("\n")
        follower.until("Resuming at step")
        follower.until("Train @ step")
        follower.process.terminate()
        follower.finish(128 + signal.SIGTERM)

    def test_a_rank_that_a_signal_stops_is_not_restarted(self):
        follower = self.follow(TWO_PROCESSES)
        follower.signal(1, signal.SIGUSR1)
        self.assertNotIn("Restart", follower.finish(128 + signal.SIGUSR1))

    def test_a_lost_group_rejoins(self):
        follower = self.follow(
            cluster(nworker_groups=2, timeout_s=SHORT_TIMEOUT_S, max_restarts=20)
        )
        first = follower.pids[0]
        for number in (signal.SIGKILL, signal.SIGSTOP):
            follower.signal(1, number)
            follower.until(r"rank 1 \(pid .*the other groups go on")
            follower.until("proc #1")
            follower.until("group 1, staleness")
        follower.process.terminate()
        follower.finish(128 + signal.SIGTERM)
        self.assertEqual(follower.pids[0], first)


class HostfileTest(ScriptTest):
    def deal(self, content, status=0):
        (self.home / "conf/hostfile").write_bytes(content)
        flags = ["-conf", "job.conf", "-override", cluster(nworkers_per_group=3)]
        return self.singa("-console", "genhost", *flags, status=status)

    def test_ranks_go_to_the_hosts_in_turn(self):
        self.configure('zookeeper_host: "a:2181"')
        content = b"\xef\xbb\xbfa.example slots=2\r\n\r\n # b\r\n\tfd00::2# c\r\n"
        for _ in range(2):
            self.assertEqual(
                self.deal(content).stdout, "a.example\nfd00::2\na.example\n"
            )

    def test_mistakes(self):
        self.configure('zookeeper_host: "a:2181"')
        for content, words in [
            (b"# none\n", "names no host"),
            (b"a\n-v\n", 'hostfile:2: "-v" is not'),
            (b"me@a\n", "~/.ssh/config"),
            (b"a:22\n", "~/.ssh/config"),
            (b"localhost\nb\n", "write its own name or address"),
            ("a\n".encode("utf-16"), "UTF-8"),
        ]:
            self.assertIn(words, self.deal(content, status=2).stderr)


class ConsoleTest(ScriptTest):
    def test_lists_and_kills_one_job(self):
        process, job_id = self.start_endless(SEPARATE_SERVERS)
        other, other_id = self.start_endless(cluster(workspace='"other"'))
        rows = ["0         |3         \n", "1         |1         \n"]
        self.assertEqual(self.console("list"), HEADER + "".join(rows))
        hosts, pids = zip(*self.processes(job_id), strict=True)
        self.assertEqual(hosts, ("localhost",) * 3)
        await_end = self.watch(pids)
        self.console("kill", job_id)
        await_end()
        self.finish(process, 1)
        self.assertEqual(self.console("list"), HEADER + rows[1])
        self.assertEqual(len(self.processes(other_id)), 1)
        self.stop(other)

    def test_cleanup_kills_only_jobs_and_resets_the_ids(self):
        bystander = subprocess.Popen(["singa"], executable="cat", stdin=subprocess.PIPE)
        self.addCleanup(bystander.__exit__, None, None, None)
        process, _ = self.start_endless(TWO_PROCESSES)
        self.assertEqual(self.script("singa-cleanup.sh")[0], "Killing job 0\n")
        self.finish(process, 1)
        self.assertIsNone(bystander.poll())
        self.assertIn("JOB_ID is 0\n", self.singa_run("")[0])

    def test_mistakes(self):
        for arguments in [[], ["kill"], ["kill", "all"], ["kill", "5"], ["view", "5"]]:
            self.console(*arguments, status=2)
        self.script("singa-stop.sh", "5", status=2)


class ZooKeeperTest(ScriptTest):
    def setUp(self):
        super().setUp()
        # While the port is bound and nobody listens, connections are refused.
        self.port = socket.socket()
        self.addCleanup(self.port.close)
        self.port.bind(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.port.getsockname()[1]}"
        self.configure(f'zookeeper_host: "{self.address}"')

    def test_one_host_does_without_zookeeper(self):
        _, log = self.singa_run(TWO_PROCESSES)
        self.assertIn(f"cannot reach ZooKeeper at {self.address}", log)
        self.assertEqual(self.saved_steps()[-1], 24)

    def test_a_rank_of_a_cluster_stops_without_zookeeper(self):
        override = TWO_PROCESSES + cluster(timeout_s=0.5)
        log = self.run_job(override, "-singa_job", "3", status=1)
        self.assertIn(f"ZooKeeper at {self.address}", self.only_error(log))

    def test_the_service_does_not_take_a_busy_port(self):
        self.port.listen()
        _, log = self.script("zk-service.sh", "start", status=1)
        self.assertIn(f"{self.address} is in use", log)

    def test_the_service_listens_only_where_it_is_told(self):
        self.port.close()
        self.start_zookeeper(self.address)
        self.assertIn("already", self.script("zk-service.sh", "start")[0])
        pid = int((self.home / "zookeeper/pid").read_text())
        sockets = subprocess.check_output(["ss", "-Hlntup"], text=True).splitlines()
        (listener,) = [line for line in sockets if f"pid={pid}," in line]
        self.assertIn(self.address, listener.replace("]", ""))
        self.assertEqual(self.console("list"), HEADER)

        await_end = self.watch([pid])
        self.script("zk-service.sh", "stop")
        await_end()
        self.assertIn("not running", self.script("zk-service.sh", "stop")[0])
