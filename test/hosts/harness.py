"""An installation of singa in a scratch folder, and ways to run its scripts."""

import os
import re
import select
import shutil
import signal
import subprocess
import threading
import unittest
from pathlib import Path

from e2e.harness import SINGA, TIME_LIMIT_S, write_job
from layouts.harness import ENDLESS, LayoutTest, merge_clusters

from hosts.network import LAUNCHER, Host, make_network

REPOSITORY = Path(__file__).resolve().parents[2]
HEADER = "JOB ID    |NUM PROCS  \n----------|-----------\n"


def install(folder):
    """What every host needs, and the data."""
    folder.mkdir()
    (folder / "singa").symlink_to(SINGA)
    shutil.copytree(REPOSITORY / "conf", folder / "conf")
    write_job(folder)


def kill_group(process):
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)


class ScriptTest(LayoutTest):
    def setUp(self):
        super().setUp()
        self.scratch = self.folder
        self.home = self.folder = self.scratch / "singa's $home"
        install(self.home)
        shutil.copytree(REPOSITORY / "bin", self.home / "bin")
        self.configure()

    def configure(self, settings=""):
        text = f'log_dir: "{self.scratch}/log//"\n{settings}\n'
        (self.home / "conf/singa.conf").write_text(text)

    def start_script(self, name, *arguments):
        """In another folder than its own, and as a terminal would."""
        process = subprocess.Popen(
            [self.home / "bin" / name, *arguments],
            cwd=self.scratch,
            text=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
        )
        deadline = threading.Timer(2 * TIME_LIMIT_S, kill_group, [process])
        deadline.start()
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(kill_group, process)
        self.addCleanup(deadline.cancel)
        return process

    def script(self, name, *arguments, status=0):
        """Returns its standard output and its standard error."""
        process = self.start_script(name, *arguments)
        output, errors = process.communicate()
        self.assertEqual(process.returncode, status, errors[-3000:])
        return output, errors

    def console(self, *arguments, status=0):
        return self.script("singa-console.sh", *arguments, status=status)[0]

    def run_arguments(self, override, *flags):
        job = f"{self.home.name}/job.conf"
        override = merge_clusters(override)
        return ["singa-run.sh", "-conf", job, "-override", override, *flags]

    def singa_run(self, override, *flags, status=0):
        return self.script(*self.run_arguments(override, *flags), status=status)

    def start_endless(self, override):
        """Returns the script, once the job trains, and the job's ID."""
        quiet = " disp_freq: 50 validate_freq: 0 test_freq: 0 "
        process = self.start_script(*self.run_arguments(override + quiet + ENDLESS))
        announcement = re.fullmatch(
            r"Unique JOB_ID is (\d+)\n", process.stdout.readline()
        )
        self.assertTrue(announcement)
        log = ""
        while "Train @ step 50" not in log:
            line = process.stderr.readline()
            self.assertTrue(line, log)
            log += line
        return process, announcement[1]

    def processes(self, job_id):
        """The host and pid of each rank."""
        lines = self.console("view", job_id).splitlines()
        return [(line.split("|")[0], int(line.split("|")[1])) for line in lines]

    def start_zookeeper(self, address):
        self.configure(f'zookeeper_host: "{address}"')
        self.addCleanup(self.script, "zk-service.sh", "stop")
        self.script("zk-service.sh", "start")

    def watch(self, pids):
        """Returns a function that waits for these processes to end."""
        handles = [os.pidfd_open(pid) for pid in pids]
        for handle in handles:
            self.addCleanup(os.close, handle)

        def await_end():
            for handle in handles:
                self.assertTrue(select.select([handle], [], [], TIME_LIMIT_S)[0])

        return await_end


@unittest.skipUnless("SINGA_TEST_ISOLATED" in os.environ, "needs hosts.isolated")
class NetworkTest(ScriptTest):
    """Three hosts that share no disk, with ZooKeeper beside the launcher."""

    def setUp(self):
        super().setUp()
        make_network(self.scratch, self.addCleanup)
        self.start_zookeeper(f"{LAUNCHER}:2181")
        self.hosts = [self.make_host(number) for number in (1, 2, 3)]
        self.addresses = [host.address for host in self.hosts]
        (self.home / "conf/hostfile").write_text("\r\n".join(self.addresses))
        self.folder = self.hosts[0].disk  # Where results are looked for.

    def make_host(self, number):
        disk = self.scratch / f"disk{number}"
        install(disk)
        shutil.copy(self.home / "conf/singa.conf", disk / "conf")
        (disk / "tmp").mkdir()
        sanitizers = [name for name in os.environ if name.endswith("SAN_OPTIONS")]
        (disk / "conf/profile").write_text(
            f"export TMPDIR='{disk}/tmp'\n"
            + "".join(f'export {name}="{os.environ[name]}"\n' for name in sanitizers)
        )
        config = self.scratch / "sshd_config"
        return Host(number, disk, self.home, config, self.addCleanup)
