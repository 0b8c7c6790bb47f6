"""Deals seeded blows to real jobs, each of which must end as its unbroken twin.

SINGA_BLOWS says how many, and SINGA_SEED which. The long version is

    SINGA_BLOWS=100 ctest --test-dir build -R hosts_faults --verbose
"""

import collections
import os
import random
import re
import shutil
import signal
import time

from e2e.formats import read_group_steps
from e2e.harness import wait_until
from layouts.harness import HYBRID, PATIENT, Follower, cluster, is_gone

from hosts.harness import NetworkTest

BLOWS = int(os.environ.get("SINGA_BLOWS", "8"))
SEED = int(os.environ.get("SINGA_SEED", "1"))
BLOWS_PER_JOB = 3
STEPS = 900
TIMEOUT_S = 3
# A busy machine may cause restarts of its own.
JOB = f"train_steps: {STEPS} checkpoint_freq: 20 test_freq: 50 validate_freq: 70"
JOB += cluster(timeout_s=TIMEOUT_S, max_restarts=30)

SYNCHRONOUS = [
    cluster(nworkers_per_group=3, nservers_per_group=3),
    cluster(nworkers_per_group=2, server_worker_separate=True),
    cluster(nworkers_per_group=3, nservers_per_group=2) + HYBRID,
]
ASYNCHRONOUS = cluster(nworker_groups=3)
TO_PROCESSES = ["kill", "freeze", "kill_in_checkpoint", "freeze_in_checkpoint", "nap"]
TO_THE_NETWORK = ["cut", "outage", "zookeeper"]


class FaultTest(NetworkTest):
    def setUp(self):
        super().setUp()
        self.draws = random.Random(SEED)
        self.dealt = collections.Counter()
        self.deck = []
        self.twins = {}

    def test_blows(self):
        jobs = 0
        while self.dealt.total() < BLOWS:
            layout = [*SYNCHRONOUS, ASYNCHRONOUS][jobs % 4]
            self.check_job(layout, on_hosts=jobs % 3 != 2)
            jobs += 1
            self.assertLessEqual(jobs, 2 * BLOWS, "the jobs end too soon to be hit")
        print(f"{jobs} jobs took {dict(self.dealt)}")

    def check_job(self, layout, on_hosts):
        for disk in (self.home, *(host.disk for host in self.hosts)):
            shutil.rmtree(disk / "ws", ignore_errors=True)
        self.folder, self.on_hosts, self.cut_host = self.home, on_hosts, None
        if on_hosts:
            process = self.start_script(*self.run_arguments(JOB + layout))
        else:
            process = self.start_job(JOB + layout)
        self.job = Follower(self, process)
        for step in sorted(self.draws.sample(range(0, STEPS - 60, 3), BLOWS_PER_JOB)):
            if self.dealt.total() < BLOWS and self.reach(step):
                self.deal()
        self.job.finish(0)
        if self.cut_host:
            self.cut_host.plug_in()
        self.await_no_process()

        self.folder = self.disk_of(0)
        if layout == ASYNCHRONOUS:
            self.assertEqual(read_group_steps(self.checkpoint(STEPS)), [STEPS] * 3)
            wanted = {group: list(range(0, STEPS, 3)) for group in range(3)}
            self.assertEqual(self.reported_steps("train"), wanted, self.job.log)
        else:
            self.assertEqual(self.result("ws"), self.twin(layout), self.job.log)

    def result(self, workspace):
        return self.metrics(workspace), self.checkpoint(STEPS, workspace).read_bytes()

    def twin(self, layout):
        if layout not in self.twins:
            self.folder = self.home
            self.run_job(JOB + layout + PATIENT + cluster(workspace='"twin"'))
            self.twins[layout] = self.result("twin")
        return self.twins[layout]

    def reach(self, step):
        """Whether the job is training at `step` or later, rather than over."""
        self.job.catch_up()
        while line := self.job.until("Train @ step", or_end=True):
            if int(re.search(r"step (\d+)", line)[1]) >= step:
                return True
        return False

    def host_of(self, rank):
        return self.hosts[self.addresses.index(self.job.addresses[rank])]

    def disk_of(self, rank):
        return self.host_of(rank).disk if self.on_hosts else self.home

    def await_no_process(self):
        wait_until(
            lambda: not any(host.singa_pids() for host in self.hosts),
            "every rank to end",
        )
        if not self.on_hosts:
            self.assertTrue(all(map(is_gone, self.job.all_pids)))

    def deal(self):
        """Every kind has its turn before any has another."""

        def fits(kind):
            return kind in TO_PROCESSES or (
                self.on_hosts and not (kind == "cut" and self.cut_host)
            )

        if not any(map(fits, self.deck)):
            kinds = TO_PROCESSES + TO_THE_NETWORK
            self.deck += self.draws.sample(kinds, len(kinds))
        kind = next(filter(fits, self.deck))
        if getattr(self, kind)(self.draws.randrange(3)):
            self.deck.remove(kind)
            self.dealt[kind] += 1

    # Each blow returns whether it has hit.

    def send(self, rank, number):
        pid = self.job.pids[rank]
        if self.on_hosts:
            pid = self.host_of(rank).outer_pid(pid)
        if pid is None:
            return False
        try:
            os.kill(pid, number)
        except ProcessLookupError:
            return False
        return True

    def kill(self, rank):
        return self.send(rank, signal.SIGKILL) and self.await_restart()

    def freeze(self, rank):
        return self.send(rank, signal.SIGSTOP) and self.await_restart()

    def await_restart(self):
        self.job.until("Restart", or_end=True)
        return True

    def nap(self, rank):
        """It wakes up in time, or just as it is given up."""
        if not self.send(rank, signal.SIGSTOP):
            return False
        time.sleep(self.draws.choice([0.3, TIMEOUT_S + self.draws.random() / 3]))
        self.send(rank, signal.SIGCONT)
        return True

    def kill_in_checkpoint(self, rank):
        return self.catch_a_draft(rank) and self.kill(rank)

    def freeze_in_checkpoint(self, rank):
        return self.catch_a_draft(rank) and self.await_restart()

    def catch_a_draft(self, rank):
        """Stops `rank` at a moment when a checkpoint is half made."""
        folder = self.disk_of(0) / "ws/checkpoint"

        def has_draft():
            return any(not n.endswith(".safetensors") for n in os.listdir(folder))

        while self.job.process.poll() is None:
            if has_draft() and self.send(rank, signal.SIGSTOP):
                if has_draft():
                    return True
                self.send(rank, signal.SIGCONT)
            time.sleep(0.0002)
        return False

    def cut(self, rank):
        """The host stays away until the job has ended."""
        self.cut_host = self.host_of(rank)
        self.cut_host.cut_off()
        return self.await_restart()

    def outage(self, rank):
        host = self.host_of(rank)
        if host is self.cut_host:
            return False
        host.cut_off()
        time.sleep(TIMEOUT_S / 6)
        host.plug_in()
        return True

    def zookeeper(self, _rank):
        self.script("zk-service.sh", "stop")
        hit = self.job.process.poll() is None
        self.script("zk-service.sh", "start")
        return hit
