"""Ways to lay a job out, to follow its processes, and to compare its results."""

import contextlib
import os
import queue
import re
import select
import signal
import tempfile
import threading
from collections import defaultdict
from pathlib import Path
from unittest import mock

from e2e.formats import read_tensors
from e2e.harness import FOREVER, TIME_LIMIT_S, SingaTest, wait_until

TOLERANCE = 2e-4  # Of a metric, or of an array's largest value.
STEPS = 24  # Of the job.
ENDLESS = f"{FOREVER} checkpoint_freq: 0"
# For start_training. Checkpoints are written in the background, so either may be first.
TRAINED_AND_SAVED = ("Train @ step", "checkpoint to")
# For `pipesize`. A job gets no further ahead of its log's reader than a few dozen lines.
SMALL_PIPE = 4096
# Only for tests in which cluster.timeout_s has to expire.
SHORT_TIMEOUT_S = 3


def cluster(**fields):
    """The override that sets these fields of `cluster`."""
    text = " ".join(f"{name}: {value}" for name, value in fields.items())
    return f" cluster {{ {text} }} "


def merge_clusters(override):
    """Makes one block of several. The last value of a field counts."""
    block = re.compile(r"cluster \{(.*?)\}")
    fields = re.findall(r"(\w+): (\S+)", " ".join(block.findall(override)))
    return block.sub("", override) + cluster(**dict(fields))


def workspace(name):
    return cluster(workspace=f'"{name}"')


def layers(*texts, more=""):
    """`more` has other fields of the net."""
    blocks = " ".join(f"layer {{ {text} }}" for text in texts)
    return f" neuralnet {{ {more} {blocks} }} "


def dense(name, source, outputs, more=""):
    return f"""name: "{name}" type: kInnerProduct srclayers: "{source}"
        innerproduct_conf {{ num_output: {outputs} }} {more}"""


TWO_WORKERS = cluster(nworkers_per_group=2, nworkers_per_procs=2)
TWO_PROCESSES = cluster(nworkers_per_group=2, nservers_per_group=2)
# Rank 0 has both workers; ranks 1 and 2 have a server each.
SEPARATE_SERVERS = TWO_WORKERS + cluster(
    nservers_per_group=2, server_worker_separate=True
)
OVER_TCP = SEPARATE_SERVERS + cluster(transport="kTcp")
# Each process has several workers, and two have no server.
SIX_WORKERS = cluster(nworkers_per_group=6, nworkers_per_procs=2)
DOWNPOUR = cluster(nworker_groups=2, nservers_per_group=2)
HOGWILD = cluster(nworker_groups=2, nworkers_per_procs=2)
# Without it, the test of step 0 may see the updates of a group that started sooner.
UNTRAINED_FIRST_TEST = " warmup_steps: 1 "

# Far beyond TIME_LIMIT_S, so a job that ends has not waited for its timeout.
PATIENT = cluster(timeout_s=3600)

BY_FEATURE = layers(more="partition_dim: 1")
HYBRID = layers('name: "fc" partition_dim: 1', 'name: "loss" partition_dim: -1')


def is_gone(pid):
    return not Path(f"/proc/{pid}").exists()


def has_ended(pid):
    """Waits for a process to end, whether or not its parent reaps it."""
    try:
        process = os.pidfd_open(pid)
    except ProcessLookupError:
        return True
    with os.fdopen(process) as handle:
        return bool(select.select([handle], [], [], TIME_LIMIT_S)[0])


def freeze(pid):
    """Returns once the process has stopped."""
    os.kill(pid, signal.SIGSTOP)
    stat = Path(f"/proc/{pid}/stat")
    wait_until(lambda: ") T " in stat.read_text(), f"process {pid} to stop")


@contextlib.contextmanager
def frozen(pid):
    freeze(pid)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def start_impatient(start, timeout_s=SHORT_TIMEOUT_S):
    """Calls start(override) with a short cluster.timeout_s, doubled if start-up trips it.

    Returns the timeout and what `start` returns.
    """
    while True:
        try:
            return timeout_s, start(cluster(timeout_s=timeout_s, max_restarts=0))
        except AssertionError as error:
            if timeout_s > 20 or not re.search("error: .*timeout_s", str(error)):
                raise
            timeout_s *= 2


class Follower:
    """Reads a job's log as it comes, and knows which process has each rank."""

    def __init__(self, test, process):
        self.test, self.process = test, process
        self.log = ""
        self.pids, self.addresses = {}, {}  # By rank.
        self.all_pids = []
        self.lines = queue.Queue()
        threading.Thread(target=self.read, daemon=True).start()

    def read(self):
        for line in self.process.stderr:
            self.lines.put(line)
        self.lines.put("")

    def next_line(self):
        """Empty at the end, which comes when every rank has ended."""
        line = self.lines.get()
        if not line:
            self.lines.put(line)
        self.log += line
        if found := re.search(r"proc #(\d+) -> (\S+):\d+ \(pid = (\d+)", line):
            self.addresses[int(found[1])] = found[2]
            self.pids[int(found[1])] = int(found[3])
            self.all_pids.append(int(found[3]))
        return line

    def catch_up(self):
        while not self.lines.empty() and self.next_line():
            pass

    def until(self, pattern, or_end=False):
        """Returns the next line that matches."""
        while (line := self.next_line()) and not re.search(pattern, line):
            pass
        self.test.assertTrue(line or or_end, f"no {pattern} in\n{self.log[-3000:]}")
        return line

    def signal(self, rank, number):
        """Returns the pid."""
        os.kill(self.pids[rank], number)
        return self.pids[rank]

    def finish(self, status):
        """Returns the whole log."""
        while self.next_line():
            pass
        self.test.assertEqual(self.process.wait(), status, self.log[-5000:])
        return self.log


class LayoutTest(SingaTest):
    def setUp(self):
        super().setUp()
        # Jobs register and meet in TMPDIR, so each test has its own.
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.temporary_folder = scratch.name
        environment = mock.patch.dict(os.environ, TMPDIR=scratch.name)
        environment.start()
        self.addCleanup(environment.stop)

    def run_job(self, override="", *flags, **options):
        return super().run_job(merge_clusters(override), *flags, **options)

    def start_job(self, override, *flags, **options):
        return super().start_job(merge_clusters(override), *flags, **options)

    def start_training(self, override, *flags, until="Train @ step", **options):
        """Returns the process once it has logged `until`, and its pids by rank.

        `until` is a text, or several in any order.
        """
        process = self.start_job(override, *flags, **options)
        awaited = [until] if isinstance(until, str) else until
        log = ""
        while awaited:
            line = process.stderr.readline()
            self.assertTrue(line, log[-3000:])
            log += line
            awaited = [text for text in awaited if text not in line]
        ranks = re.findall(r"proc #(\d+) .*pid = (\d+)", log)
        return process, {int(rank): int(pid) for rank, pid in ranks}

    def finish(self, process, status):
        """Returns the rest of the log, which ends when every rank has."""
        log = process.stderr.read()
        self.assertEqual(process.wait(), status, log[-3000:])
        return log

    def stop(self, process):
        process.terminate()
        return self.finish(process, 128 + signal.SIGTERM)

    def freeze_until_the_others_end(self, parent, pids, rank):
        """The parent is held meanwhile, or its own timer would race the peers'."""
        with frozen(parent.pid):
            freeze(pids[rank])
            for other in pids.keys() - {rank}:
                self.assertTrue(has_ended(pids[other]), f"rank {other} goes on")

    def only_error(self, log):
        self.assertEqual(log.count("singa: error:"), 1, log[-3000:])
        return log.partition("singa: error:")[2]

    def reports(self, phase, workspace="ws"):
        """The records of one phase, by group."""
        groups = defaultdict(list)
        for record in self.metrics(workspace):
            if record["phase"] == phase:
                groups[record["group"]].append(record)
        return dict(groups)

    def reported_steps(self, phase):
        groups = self.reports(phase).items()
        return {group: [r["step"] for r in records] for group, records in groups}

    def assert_close(self, found, wanted, what):
        self.assertAlmostEqual(
            found, wanted, delta=TOLERANCE * max(abs(wanted), 0.05), msg=what
        )

    def assert_records_close(self, found, wanted):
        def keys(records):
            return [(r["phase"], r["step"], r["group"], r.keys()) for r in records]

        self.assertEqual(keys(found), keys(wanted))
        for ours, theirs in zip(found, wanted, strict=True):
            for metric in theirs.keys() & {"loss", "accuracy"}:
                self.assert_close(ours[metric], theirs[metric], theirs)

    def assert_checkpoints_close(self, found_path, wanted_path):
        """Compares weights, running statistics and optimiser state."""
        found, wanted = read_tensors(found_path), read_tensors(wanted_path)
        self.assertEqual(found.keys(), wanted.keys())
        for name, (shape, values) in wanted.items():
            self.assertEqual(found[name][0], shape)
            error = max(abs(a - b) for a, b in zip(found[name][1], values, strict=True))
            self.assertLessEqual(error, TOLERANCE * max(map(abs, values)), name)

    def assert_one_answer(self, job, layouts, steps=STEPS):
        """Returns the log of the last layout."""
        job += f" train_steps: {steps} "
        self.run_job(job + workspace("one"))
        log = ""
        for layout in layouts:
            with self.subTest(layout=layout):
                log = self.run_job(job + layout)
                self.assert_as_one_worker(steps)
        return log

    def assert_as_one_worker(self, steps=STEPS):
        self.assert_records_close(self.metrics(), self.metrics("one"))
        self.assertEqual(self.saved_steps(), self.saved_steps("one"))
        self.assert_checkpoints_close(
            self.checkpoint(steps), self.checkpoint(steps, "one")
        )
