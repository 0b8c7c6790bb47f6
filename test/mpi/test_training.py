"""A job gives the same answer under mpirun as without it."""

import os
import re
import signal

from layouts.harness import (
    DOWNPOUR,
    ENDLESS,
    HYBRID,
    SEPARATE_SERVERS,
    STEPS,
    UNTRAINED_FIRST_TEST,
    cluster,
    layers,
    workspace,
)

from mpi.harness import WIDE, MpiTest, workers

COLLECTIVES = "sum their gradients among themselves"


class TrainingTest(MpiTest):
    def train_both_ways(self, ranks, job, only_mpi="", **options):
        """Returns the log of the run under mpirun."""
        self.plainly().run_job(job + workspace("plain"))
        log = self.under(ranks, **options).run_job(job + only_mpi)
        self.assert_same_bits(STEPS, "plain")
        self.assertEqual(log.count("Unique JOB_ID is"), 1)
        self.assertEqual(len(set(re.findall(r"proc #\d+ .*pid = (\d+)", log))), ranks)
        return log

    def test_collectives_give_the_bits_that_servers_give(self):
        log = self.train_both_ways(3, WIDE + workers(3))
        self.assertIn(f"The 3 workers {COLLECTIVES}", log)

    def test_collectives_beside_tensor_parallel_layers_over_mpis_tcp(self):
        job = HYBRID + workers(2)
        log = self.train_both_ways(2, job, cluster(transport="kMpi"), btl="tcp")
        self.assertIn(COLLECTIVES, log)

    def test_a_layer_that_learns_nothing_stays_as_it_is(self):
        # The loss does not depend on it.
        idle = layers(
            'name: "idle" type: kInnerProduct srclayers: "drop" '
            "innerproduct_conf { num_output: 2000 }"
        )
        self.assertIn(COLLECTIVES, self.train_both_ways(2, idle + workers(2)))

    def test_other_layouts_send_messages(self):
        self.assertNotIn(COLLECTIVES, self.train_both_ways(3, SEPARATE_SERVERS))

    def test_a_rank_may_have_no_samples(self):
        self.edit_job("batchsize: 8", "batchsize: 2")
        self.assertIn("with no samples", self.train_both_ways(3, workers(3)))

    def test_with_ktcp_only_the_ranks_come_from_mpi(self):
        log = self.train_both_ways(2, workers(2) + cluster(transport="kTcp"))
        self.assertRegex(log, r"proc #1 -> localhost:[1-9]")
        self.assertNotIn(COLLECTIVES, log)

    def test_asynchronous_groups_all_finish(self):
        self.under(2).run_job(DOWNPOUR + UNTRAINED_FIRST_TEST)
        steps = self.reported_steps("train")
        self.assertEqual(steps, {group: [*range(0, STEPS, 3)] for group in (0, 1)})
        # Group 1 may start so late that its own first loss is already low.
        untrained = self.reports("train")[0][0]["loss"]
        for records in self.reports("train").values():
            self.assertLess(records[-1]["loss"], untrained)

    def test_a_warning_or_sigterm_saves_a_step_that_resumes_bit_for_bit(self):
        job = f"{workers(2)} {ENDLESS}"
        # mpirun passes SIGUSR1 on. After SIGTERM it would give only a second.
        process, _ = self.start_ranks(2, job)
        process.send_signal(signal.SIGUSR1)
        self.assertNotIn("singa: error", self.finish(process, 128 + signal.SIGUSR1))
        process, pids = self.start_ranks(2, job, "-resume")
        os.kill(pids[1], signal.SIGTERM)
        self.finish(process, 128 + signal.SIGTERM)
        self.assertEqual(len(self.saved_steps()), 2)

        quiet = f"{workers(2)} checkpoint_freq: 0"
        steps = self.saved_steps()[-1] + 5
        self.run_job(f"{quiet} train_steps: {steps}", "-resume")
        self.plainly().assert_as_unbroken(steps, quiet)

    def test_sigusr1_also_stops_the_processes_that_singa_starts(self):
        process, _ = self.start_training(workers(2) + ENDLESS)
        process.send_signal(signal.SIGUSR1)
        self.finish(process, 128 + signal.SIGUSR1)
        self.assertEqual(len(self.saved_steps()), 1)
