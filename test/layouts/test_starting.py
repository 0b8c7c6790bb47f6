"""Where a job's workers and servers go, and what keeps it from starting."""

import fcntl
import os
import re
import signal
import socket
from pathlib import Path

from e2e.formats import write_kvfile
from e2e.harness import JOB, make_samples

from layouts import ledger
from layouts.harness import (
    ENDLESS,
    SEPARATE_SERVERS,
    TWO_PROCESSES,
    TWO_WORKERS,
    LayoutTest,
    cluster,
    merge_clusters,
)

TCP = cluster(transport="kTcp")


def internet_sockets(pid):
    """The local address and the state of each that the process has open."""
    inodes = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        inodes.update(re.findall(r"socket:\[(\d+)]", os.path.realpath(descriptor)))
    tables = Path(f"/proc/{pid}/net").glob("[tu][cd]p*")
    rows = [line.split() for table in tables for line in table.read_text().splitlines()]
    return {(row[1].partition(":")[0], row[3]) for row in rows if row[9] in inodes}


class PlacementTest(LayoutTest):
    def check(self, layout):
        arguments = ["-conf", "job.conf", "-override", merge_clusters(layout), "-check"]
        return self.singa(*arguments).stdout

    def threads_of_workers(self, job):
        log = self.run_job(f"train_steps: 0 {job}")
        return [int(n) for n in re.findall(r"start on CPU .*?(\d+) thread", log)]

    def test_threads_are_per_process(self):
        for job, threads in [
            (f"threads: 6 {TWO_WORKERS}", 3),
            (f"threads: 1 {TWO_WORKERS}", 1),
            (f"threads: 3 {TWO_PROCESSES}", 3),
            (f"num_openblas_threads: 3 {TWO_WORKERS}", 3),
        ]:
            self.assertEqual(self.threads_of_workers(job), [threads] * 2, job)

    def test_by_default_the_granted_cpus_are_shared(self):
        [granted] = self.threads_of_workers("")
        for layout in (TWO_WORKERS, TWO_PROCESSES):
            self.assertEqual(
                self.threads_of_workers(layout), [max(granted // 2, 1)] * 2
            )

    def test_members_run_where_check_says(self):
        layout = cluster(
            nworker_groups=2,
            nworkers_per_group=2,
            nworkers_per_procs=2,
            nservers_per_group=4,
            nservers_per_procs=2,
            server_worker_separate=True,
        )
        before = self.snapshot()
        self.assertRegex(
            self.check(layout),
            r"Placement: Downpour, 2 groups of 2 workers.* 1 group of 4 servers; "
            r"4 processes\n"
            r" +rank 0 +workers 0.0 to 0.1\n +rank 1 +workers 1.0 to 1.1\n"
            r" +rank 2 +servers 0.0 to 0.1\n +rank 3 +servers 0.2 to 0.3\n",
        )
        self.assertEqual(self.snapshot(), before)

        log = self.run_job(layout)
        self.assertRegex(log, r"\AUnique JOB_ID is \d+\n")
        self.assertEqual(log.count("JOB_ID"), 1)
        ranks = {p: int(r) for r, p in re.findall(r"proc #(\d+) .*pid = (\d+)", log)}
        member = r" (\d+) \S+] (\w+) \(group = (\d+), id = (\d+)\) +"
        wanted = [(g, "Worker", g, i) for g in (0, 1) for i in (0, 1)]
        wanted += [(2 + i // 2, "Server", 0, i) for i in range(4)]
        for event in ("start", "stops"):
            lines = re.findall(member + event, log)
            found = [(ranks[pid], role, int(g), int(i)) for pid, role, g, i in lines]
            self.assertCountEqual(found, wanted)

    def test_check_names_the_method(self):
        groups = cluster(nworker_groups=2, nworkers_per_procs=2)
        for layout, method in [
            (TWO_PROCESSES, "synchronous"),
            (groups, "Hogwild"),
            (groups + cluster(share_memory=False), "Downpour"),
            (groups + cluster(nworkers_per_group=2, nworkers_per_procs=4), "Downpour"),
        ]:
            self.assertIn(f"Placement: {method},", self.check(layout))

    def test_check_counts_the_bytes_between_processes(self):
        ledger.write_job(self.folder)
        model = 4 * ledger.SAMPLES * ledger.OUTPUTS
        for layout, models in [
            (TWO_WORKERS, 0),
            # An all-reduce of n moves 2 (n - 1) times the model.
            (TWO_PROCESSES, 2),
            (cluster(nworkers_per_group=4, nservers_per_group=4), 6),
            # Two gradients go out, and one copy of the weights comes back.
            (SEPARATE_SERVERS, 3),
            (cluster(nworker_groups=3, server_worker_separate=True), 6),
        ]:
            sent = re.search(r"Sent per step: (\d+) bytes", self.check(layout))[1]
            self.assertAlmostEqual(int(sent) / model, models, 2, layout)

    def test_elastic_is_said_to_need_the_script(self):
        log = self.run_job(TWO_PROCESSES + cluster(elastic=True))
        self.assertEqual(log.count("elastic has no effect"), 1)

    def test_one_host_needs_no_port(self):
        _, pids = self.start_training(SEPARATE_SERVERS + ENDLESS)
        self.assertEqual([internet_sockets(p) for p in pids.values()], [set()] * 3)

    def test_tcp_stays_on_loopback(self):
        _, pids = self.start_training(SEPARATE_SERVERS + TCP + ENDLESS)
        self.assertEqual(len(pids), 3)
        loopback, established, listening = "0100007F", "01", "0A"
        for pid in pids.values():
            self.assertEqual(
                internet_sockets(pid), {(loopback, established), (loopback, listening)}
            )


class RefusalTest(LayoutTest):
    def setUp(self):
        super().setUp()
        self.run_job("train_steps: 1")  # Something to lose.

    def test_bad_data_is_one_error(self):
        write_kvfile(self.folder / "train.bin", [*make_samples(9, 1), (7, bytes(64))])
        for layout in (TWO_WORKERS, TWO_PROCESSES, cluster(nworker_groups=4)):
            self.refuse(layout, says=["train.bin", "label 7"])
        (self.folder / "train.bin").unlink()
        self.refuse(TWO_PROCESSES, says=["cannot open", "train.bin"])
        self.refuse(SEPARATE_SERVERS, says=["cannot open", "train.bin"])

    def test_a_bad_net_or_checkpoint_is_one_error(self):
        self.refuse(f"{TWO_PROCESSES} gpu: [-1, 99]", says=["gpu: 99"])
        self.refuse(f'{TWO_PROCESSES} checkpoint_path: "none"', says=['"none"'])
        self.edit_job('"b2"', '"bias"')
        self.refuse(SEPARATE_SERVERS, "-resume", says=['lacks "bias"'])
        self.edit_job('srclayers: "drop"', 'srclayers: "dorp"')
        self.refuse(SEPARATE_SERVERS, says=['"dorp"'])

    def test_a_busy_workspace_is_one_error(self):
        self.start_training(TWO_PROCESSES + ENDLESS)
        log = self.run_job(TWO_PROCESSES, status=2)
        self.assertIn("in use", self.only_error(log))

    def test_a_busy_port_is_named(self):
        before = self.snapshot()
        with socket.create_server(("127.0.0.1", 0)) as holder:
            port = holder.getsockname()[1]
            for layout in (TWO_PROCESSES, TWO_PROCESSES + TCP):
                log = self.run_job(layout + cluster(start_port=port), status=1)
                self.assertRegex(
                    self.only_error(log), rf"rank 0.*:{port}.*in use.*start_port"
                )
        self.assertEqual(self.snapshot(), before)

    def test_too_few_ports_are_left(self):
        self.refuse(
            TWO_PROCESSES + TCP + cluster(start_port=65535),
            says=["start_port is 65535"],
        )

    def test_an_address_that_peers_cannot_use(self):
        self.refuse(
            TWO_PROCESSES + TCP,
            "-host",
            "0.0.0.0",
            says=['-host "0.0.0.0"', "localhost"],
        )


class HandStartedTest(LayoutTest):
    """Ranks that the user or a script starts, one by one."""

    def start_rank(self, rank, override, *flags):
        ids = ["-singa_job", "5", "-singa_rank", str(rank)]
        return self.start_job(override, *ids, *flags)

    def errors_of(self, ranks, status):
        return [self.only_error(self.finish(rank, status)) for rank in ranks]

    def test_hand_started_ranks_give_the_answer_of_a_supervised_job(self):
        # Without -singa_rank, each takes one that is free.
        ranks = [self.start_job(SEPARATE_SERVERS, "-singa_job", "5") for _ in range(3)]
        logs = [self.finish(rank, 0) for rank in ranks]
        self.assertTrue(all(log.startswith("Unique JOB_ID is 5\n") for log in logs))
        self.assert_as_unbroken(24, SEPARATE_SERVERS)

    def test_different_jobs_are_refused_by_all(self):
        before = self.snapshot()
        ranks = [self.start_rank(r, f"{TWO_PROCESSES} seed: {r}") for r in (0, 1)]
        for error in self.errors_of(ranks, 2):
            self.assertRegex(error, r"rank 1 .* different job than rank 0 .*`seed`")
        self.assertEqual(self.snapshot(), before)

    def test_different_numbers_of_processes_are_refused_by_all(self):
        ranks = [self.start_rank(r, cluster(nworkers_per_group=2 + r)) for r in (0, 1)]
        for error in self.errors_of(ranks, 2):
            self.assertIn("different job files", error)

    def start_in_two_folders(self, *flags):
        """Rank 1 works in `other`, as it would on another host."""
        first = self.start_rank(0, TWO_PROCESSES, *flags)
        home, self.folder = self.folder, self.folder / "other"
        second = self.start_rank(1, TWO_PROCESSES, *flags)
        self.folder = home
        return [first, second]

    def make_other_folder(self, train_seed):
        other = self.folder / "other"
        other.mkdir()
        (other / "job.conf").write_text("# Comments do not count.\n" + JOB)
        write_kvfile(other / "train.bin", make_samples(37, train_seed))
        write_kvfile(other / "test.bin", make_samples(23, seed=2))
        return other

    def test_only_rank_0_has_a_workspace(self):
        other = self.make_other_folder(train_seed=1)
        self.run_job(f"{TWO_PROCESSES} train_steps: 8")
        for rank in self.start_in_two_folders("-resume"):
            self.finish(rank, 0)
        self.assertFalse((other / "ws").exists())
        self.assert_as_unbroken(24, TWO_PROCESSES)

    def test_checkpoints_in_another_ranks_workspace_are_fetched(self):
        other = self.make_other_folder(train_seed=1)
        self.run_job(f"{TWO_PROCESSES} train_steps: 8")
        self.workspace.rename(other / "ws")
        logs = [self.finish(rank, 0) for rank in self.start_in_two_folders("-resume")]
        self.assertIn("Resuming at step 8", logs[0])
        self.assert_as_unbroken(24, TWO_PROCESSES)

    def test_a_signal_during_the_start_ends_every_rank_alike(self):
        # Rank 1 meets the others, and then its log has no room for "proc #1".
        reader, writer = os.pipe()
        self.addCleanup(os.close, reader)
        self.addCleanup(os.close, writer)
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 1)  # The first line takes its one page.
        ids = ["-singa_job", "5", "-singa_rank", "1"]
        late = self.start_job(SEPARATE_SERVERS, *ids, stderr=writer)
        ranks = [self.start_rank(rank, SEPARATE_SERVERS) for rank in (0, 2)]
        self.wait_for(ranks[1], "Server (group = 0, id = 1) start")
        for rank in [late, *ranks]:
            rank.terminate()
        for rank in ranks:
            self.assertNotIn("error", self.finish(rank, 128 + signal.SIGTERM))

    def test_different_data_is_refused_by_all(self):
        self.make_other_folder(train_seed=9)
        before = self.snapshot()
        for error in self.errors_of(self.start_in_two_folders(), 2):
            self.assertRegex(error, r'data differs.*rank 1 .*train input "data"')
        self.assertEqual(self.snapshot(), before)

    def test_data_that_one_rank_lacks_is_reported_by_all(self):
        (self.make_other_folder(train_seed=1) / "test.bin").unlink()
        before = self.snapshot()
        errors = self.errors_of(self.start_in_two_folders(), 2)
        for error in errors:
            self.assertIn('cannot open "test.bin"', error)
        self.assertEqual(self.snapshot(), before)

    def test_a_missing_rank_is_named(self):
        before = self.snapshot()
        alone = self.start_rank(0, TWO_PROCESSES + cluster(timeout_s=0.2))
        self.assertRegex(self.errors_of([alone], 1)[0], r"rank 1.*-singa_job 5")
        self.assertEqual(self.snapshot(), before)

    def test_a_rank_beyond_the_job_is_refused(self):
        flags = ["-singa_job", "5", "-singa_rank", "2"]
        self.refuse(TWO_PROCESSES, *flags, says=["-singa_rank is 2", "0 to 1"])

    def start_endless_ranks(self):
        ranks = [self.start_rank(r, SEPARATE_SERVERS + ENDLESS) for r in range(3)]
        self.wait_for(ranks[0], "Train @ step")
        return ranks

    def test_a_signal_to_one_stops_all(self):
        ranks = self.start_endless_ranks()
        ranks[2].terminate()
        for rank in ranks:
            self.finish(rank, 128 + signal.SIGTERM)
        self.assertEqual(len(self.saved_steps()), 1)

    def test_the_others_name_a_killed_rank(self):
        for victim in (0, 2):
            ranks = self.start_endless_ranks()
            killed = ranks.pop(victim)
            killed.kill()
            for error in self.errors_of(ranks, 1):
                self.assertRegex(error, rf"rank {victim} \(pid {killed.pid} .*ended")
