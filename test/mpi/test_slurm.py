"""The sbatch example on a real Slurm of one node, in the test's own namespaces."""

import os
import re
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

from e2e.harness import SINGA, wait_until
from layouts.harness import STEPS, merge_clusters, workspace

from mpi.harness import MpiTest, workers

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/slurm/train.sbatch"
CONF = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmdParameters=config_overrides
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=patient Nodes=ALL PriorityTier=1 GraceTime=60 Default=YES
PartitionName=abrupt Nodes=ALL PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2
"""
QUIET = f"{workers(2)} checkpoint_freq: 0 disp_freq: 100 test_freq: 0 validate_freq: 0"


def run(*command, **options):
    return subprocess.run(
        command, text=True, check=True, stdout=subprocess.PIPE, **options
    ).stdout.strip()


def setUpModule():
    """The daemons end with the namespace of processes."""
    if "SINGA_TEST_ISOLATED" not in os.environ:
        raise unittest.SkipTest("run it through hosts.isolated")
    scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    unittest.addModuleCleanup(scratch.cleanup)
    folder, host = Path(scratch.name), socket.gethostname().partition(".")[0]
    # Slurm resolves no address, not even loopback, on a host that has no other.
    network = "link set lo up\nlink add lan type bridge\n"
    network += "address add 10.0.0.1/24 dev lan\nlink set lan up\n"
    run("ip", "-batch", "-", input=network)
    (folder / "slurm.conf").write_text(CONF.format(folder=folder, host=host))
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    os.environ.update(
        SLURM_CONF=str(folder / "slurm.conf"),
        SINGA=str(SINGA),
        OMPI_MCA_pml="ob1",
        OMPI_MCA_btl="self,vader",
        OMPI_MCA_btl_vader_single_copy_mechanism="none",
    )
    run("mungekey", "--create", f"--keyfile={folder}/key")
    files = (f"--{name}-file={folder}/{name}" for name in ("key", "pid", "log", "seed"))
    run("munged", "--force", f"--socket={folder}/munge", *files)
    for daemon in ("slurmctld", "slurmd"):
        run(daemon, "-L", folder / f"{daemon}.log")
    wait_until(lambda: run("sinfo", "-h", "-p", "urgent", "-o", "%T") == "idle", "Slurm")


class SlurmTest(MpiTest):
    def submit(self, override, *options):
        self.log = self.folder / "slurm.log"
        self.log.write_text("")
        self.job = run(
            *("sbatch", "--parsable", "-n2", "-o", self.log, *options, EXAMPLE),
            *("-conf", "job.conf", "-override", merge_clusters(override)),
            cwd=self.folder,
        )
        self.addCleanup(run, "scancel", "--quiet", self.job)

    def field(self, name):
        return re.search(rf"\b{name}=(\S+)", run("scontrol", "show", "job", self.job))[
            1
        ]

    def await_state(self, state):
        wait_until(lambda: self.field("JobState") == state, state)

    def await_training(self, attempt):
        def trains():
            parts = self.log.read_text().split("Unique JOB_ID is")
            return len(parts) > attempt and "Train @ step" in parts[attempt]

        wait_until(trains, f"attempt {attempt} to train")

    def preempt(self):
        run("sbatch", "-p", "urgent", "-n2", "-o", os.devnull, "--wrap", "true")

    def test_srun_gives_one_answer_with_and_without_mpi(self):
        self.run_job(workers(2) + workspace("plain"))
        for kind, says in (("pmix", "among themselves"), ("none", "use ZeroMQ")):
            self.launcher = ["srun", "-n2", f"--mpi={kind}"]
            self.assertIn(says, self.run_job(workers(2)))
            self.assert_same_bits(STEPS, "plain")
            self.refuse(workers(3), says=["srun has started 2 ranks", "srun -n 3"])

    def test_the_example_resumes_after_each_kind_of_interruption(self):
        job = f"{QUIET} train_steps: 2000000000"
        self.submit(job)
        self.await_training(1)
        run("scancel", "--signal=USR1", self.job)  # As before the time limit.
        self.await_training(2)
        self.preempt()
        self.await_training(3)
        run("scancel", self.job)
        self.await_state("CANCELLED")
        self.assertEqual(self.field("Restarts"), "2")
        self.assertEqual(len(self.saved_steps()), 3, self.log.read_text()[-3000:])

        self.submit(job, "-p", "abrupt")
        self.await_training(1)
        self.preempt()
        self.await_training(2)
        self.assertEqual(len(self.saved_steps()), 4, self.log.read_text()[-3000:])
        run("scancel", self.job)
        self.await_state("CANCELLED")

        steps = self.saved_steps()[-1] + 5
        self.submit(f"{QUIET} train_steps: {steps}")
        self.await_state("COMPLETED")
        self.assert_as_unbroken(steps, QUIET)
