"""How singa tells that a launcher has started it, and what it makes of that."""

import os
import re
import shutil
import unittest

from e2e.harness import SINGA
from layouts.harness import SEPARATE_SERVERS, STEPS, cluster, workspace

from mpi.harness import MpiTest, environment, workers


def task(rank, tasks, hosts=1):
    """The environment of a task that srun starts without MPI."""
    return environment(
        SLURM_JOB_ID=12,
        SLURM_STEP_ID=3,
        SLURM_PROCID=rank,
        SLURM_STEP_NUM_TASKS=tasks,
        SLURM_STEP_NUM_NODES=hosts,
    )


class MpirunTest(MpiTest):
    def test_a_wrong_number_of_ranks_is_explained(self):
        remedy = "cluster { nworkers_per_group: 3 }"
        says = ["started 3 ranks", "takes 2", "mpirun -n 2", f"-override '{remedy}'"]
        self.under(3).refuse(workers(2), says=says)
        self.under(1).refuse(
            SEPARATE_SERVERS, says=["1 rank,", "2 more for the servers", "mpirun -n 3"]
        )

    def test_kmpi_needs_a_launcher_but_can_be_checked_without(self):
        job = workers(2) + cluster(transport="kMpi")
        self.refuse(job, says=["transport is kMpi", "mpirun -n 2"])
        self.run_job(job, "-check")

    def test_all_but_training_runs_once(self):
        self.run_job()
        once = self.run_job("", "-test").count("step24.safetensors")
        self.assertGreater(once, 0)
        self.under(3)
        self.assertEqual(self.run_job("", "-test").count("Loss = "), 1)
        predict = ("-predict", "test.bin", "-output", "out.csv")
        for flags in (predict, ("-export", "model.safetensors")):
            self.assertEqual(self.run_job("", *flags).count("step24.safetensors"), once)
        check = self.singa("-conf", "job.conf", "-check").stdout
        self.assertEqual(check.count("Placement:"), 1)
        self.only_error(self.singa("-cnof", "job.conf", status=2).stderr)
        self.assertEqual(self.singa("-version").stdout.count("MPI (Open MPI v"), 1)

    def test_only_a_launcher_needs_the_module(self):
        self.program = shutil.copy(SINGA, self.temporary_folder)
        self.assertRegex(self.singa("-version").stdout, "no MPI .*libsinga_mpi.so")
        self.run_job(workers(2))
        self.under(2).refuse(workers(2), says=["libsinga_mpi.so is missing", "mpirun"])

    def test_ranks_share_the_cpus_that_they_have_in_common(self):
        def threads(log):
            return [int(n) for n in re.findall(r"start on CPU .* (\d+) thread", log)]

        [alone] = threads(self.run_job("train_steps: 1"))
        log = self.under(2).run_job(f"{workers(2)} train_steps: 1")
        self.assertEqual(threads(log), [max(alone // 2, 1)] * 2)
        self.assertNotIn("warning", log)

    @unittest.skipIf(len(os.sched_getaffinity(0)) < 2, "it takes two CPUs")
    def test_a_binding_that_leaves_cpus_idle_is_pointed_out(self):
        # As mpirun binds by default, though that takes a whole core.
        cpu = str(min(os.sched_getaffinity(0)))
        self.under(1).launcher += ["taskset", "-c", cpu, "env"]
        self.launcher += ["-u", "OMPI_MCA_hwloc_base_binding_policy"]
        self.launcher += ["OMPI_MCA_orte_bound_at_launch=1"]
        self.assertRegex(self.run_job(), r"to 1 of the host's .* --bind-to none")


class VariablesTest(MpiTest):
    def test_a_batch_script_and_a_single_task_are_no_launchers(self):
        script = environment(SLURM_JOB_ID=12, SLURM_PROCID=0, SLURM_NTASKS=4)
        shell = task(0, 4) | {"SLURM_PTY_PORT": "7"}
        for variables in (script, task(0, 1), shell):
            self.assertIn("proc #1 ", self.run_job(workers(2), env=variables))

    def test_tasks_without_mpi_meet_on_one_host(self):
        self.run_job(workers(2) + workspace("plain"))
        first, second = (self.start_job(workers(2), env=task(i, 2)) for i in (0, 1))
        self.assertIn("add --mpi=pmix", self.finish(first, 0))
        self.assertIn("proc #1 ", self.finish(second, 0))
        self.assert_same_bits(STEPS, "plain")

    def test_tasks_without_mpi_on_several_hosts_are_told_once(self):
        self.refuse(workers(2), says=["2 hosts", "--mpi=pmix"], env=task(0, 2, 2))
        self.assertEqual(self.run_job(workers(2), env=task(1, 2, 2)), "")

    def test_a_launcher_of_another_mpi_is_explained(self):
        variables = environment(
            PMI_RANK=0,
            PMI_SIZE=2,
            OMPI_MCA_ess_singleton_isolated=1,
            OMPI_MCA_pml="ob1",
            OMPI_MCA_btl="self",
            LSAN_OPTIONS="detect_leaks=0",
        )
        self.refuse(workers(2), says=["2 ranks, but MPI sees 1"], env=variables)

    def test_a_variable_that_is_out_of_range_is_named(self):
        self.refuse("", says=['SLURM_PROCID is "2"', "0 to 1"], env=task(2, 2))

    def test_singa_job_overrules_the_launcher(self):
        self.assertIn("@ step", self.run_job("", "-singa_job", "7", env=task(1, 2)))
