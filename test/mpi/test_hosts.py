"""mpirun over two hosts, which are namespaces, with two ranks on each."""

import os
import re
import tempfile
import unittest
from pathlib import Path

from e2e.harness import FOREVER
from hosts.network import replace_file, run
from layouts.harness import STEPS, cluster, has_ended, start_impatient, workspace

from mpi.harness import MpiTest, workers

HOSTS = {"alpha": "10.0.0.1", "beta": "10.0.0.2"}
# Stands in for ssh.
AGENT = """#!/bin/sh
host=$1
shift
exec ip netns exec "$host" unshare --uts sh -c "hostname $host; $*"
"""


def setUpModule():
    if "SINGA_TEST_ISOLATED" not in os.environ:
        raise unittest.SkipTest("run it through hosts.isolated")
    scratch = tempfile.TemporaryDirectory()
    unittest.addModuleCleanup(scratch.cleanup)
    names = "".join(f"{address} {name}\n" for name, address in HOSTS.items())
    replace_file(
        "/etc/hosts",
        Path(scratch.name, "hosts"),
        "127.0.0.1 localhost\n" + names,
        unittest.addModuleCleanup,
    )
    run("mount", "-t", "tmpfs", "none", "/run")
    commands = ["link set lo up", "link add lan up type bridge"]
    commands += ["address add 10.0.0.100/24 dev lan"]
    for name, address in HOSTS.items():
        commands += [
            f"netns add {name}",
            f"link add {name} up master lan type veth peer eth0 netns {name}",
            f"-n {name} address add {address}/24 dev eth0",
            f"-n {name} link set eth0 up",
            f"-n {name} link set lo up",
        ]
    for command in commands:
        run("ip", *command.split())


class HostsTest(MpiTest):
    def under(self, ranks):
        agent = self.folder / "agent"
        agent.write_text(AGENT)
        agent.chmod(0o755)
        return super().under(
            ranks,
            *("--host", "alpha:2,beta:2", "--mca", "plm_rsh_agent", agent),
            *("--mca", "plm_rsh_no_tree_spawn", "1"),
            btl="vader,tcp",
            network="10.0.0.0/24",
        )

    def test_gpus_are_dealt_on_each_host_and_ktcp_finds_the_hosts(self):
        job = f"{workers(4)} gpu: [3, 2, 1, 0]"
        log = self.under(4).run_job(job + workspace("mpi"))
        dealt = sorted(re.findall(r"id = (\d)\)  start on GPU (\d)", log))
        self.assertEqual([gpu for _, gpu in dealt], ["3", "2", "3", "2"])
        log = self.run_job(job + cluster(transport="kTcp"))
        self.assertRegex(log, r"proc #3 -> beta:[1-9]")
        self.assert_same_bits(STEPS, "mpi")

    def test_a_host_that_is_cut_off_ends_the_job(self):
        timeout_s, (process, pids) = start_impatient(
            lambda impatient: self.start_ranks(4, workers(4) + impatient + FOREVER)
        )
        run("ip", "link", "set", "beta", "nomaster")
        self.addCleanup(run, "ip", "link", "set", "beta", "master", "lan")
        self.wait_for(process, f"on beta) has been silent for {timeout_s} s")
        for pid in pids.values():
            self.assertTrue(has_ended(pid))
        # mpirun itself would wait for its helper on that host.
        run("ip", "link", "set", "beta", "master", "lan")
        self.finish(process, 1)
