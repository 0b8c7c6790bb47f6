"""Several groups, each with weights of its own, on one server group or more."""

from e2e.formats import write_kvfile
from e2e.harness import make_samples

from layouts.asynchronous import NEVER, AsynchronousTest
from layouts.harness import ENDLESS, cluster

BESIDE_WORKERS = cluster(nworker_groups=3, nservers_per_group=3)
SEPARATE = cluster(nworker_groups=2, nservers_per_group=2, server_worker_separate=True)
OTHER_SPELLING = cluster(
    nworker_groups=2, worker_server_separate=True, transport="kTcp"
)
UNSHARED = cluster(nworker_groups=4, nworkers_per_procs=4, share_memory=False)
WIDE_GROUPS_IN_ONE_PROCESS = cluster(
    nworker_groups=2, nworkers_per_group=3, nworkers_per_procs=6
)
WIDE_GROUPS_ACROSS_PROCESSES = cluster(
    nworker_groups=2, nworkers_per_group=2, nservers_per_group=2
)
TWO_SERVER_GROUPS = cluster(nworker_groups=2, nserver_groups=2, sync_freq=4)
THREE_SERVER_GROUPS = cluster(
    nworker_groups=6,
    nworkers_per_group=2,
    nworkers_per_procs=6,
    nserver_groups=3,
    nservers_per_group=2,
    nservers_per_procs=6,
)
MAIN_LAYOUTS = [BESIDE_WORKERS, WIDE_GROUPS_IN_ONE_PROCESS, TWO_SERVER_GROUPS]


class DownpourTest(AsynchronousTest):
    def test_every_batch_is_applied_once(self):
        self.on_each(
            self.check_every_batch_is_applied_once,
            [
                BESIDE_WORKERS,
                SEPARATE,
                OTHER_SPELLING,
                UNSHARED,
                WIDE_GROUPS_IN_ONE_PROCESS,
                WIDE_GROUPS_ACROSS_PROCESSES,
            ],
        )

    def test_every_batch_reaches_every_server_group_once(self):
        layouts = [TWO_SERVER_GROUPS + cluster(sync_freq=n) for n in (1, 4, NEVER)]
        self.on_each(
            self.check_every_batch_is_applied_once, [*layouts, THREE_SERVER_GROUPS]
        )

    def test_the_warm_up_reaches_every_server_group(self):
        job = "train_steps: 60 warmup_steps: 59 disp_freq: 1 checkpoint_freq: 0"
        self.run_job(TWO_SERVER_GROUPS + job)
        train = self.reports("train")
        self.assertLess(train[1][0]["loss"], train[0][0]["loss"] / 2)

    def test_stopping_and_resuming_loses_no_batch(self):
        self.on_each(self.check_stopping_and_resuming_loses_no_batch, MAIN_LAYOUTS)

    def test_going_back_to_a_checkpoint_repeats_no_report(self):
        self.on_each(
            self.check_going_back_to_a_checkpoint_repeats_no_report, MAIN_LAYOUTS
        )

    def test_resuming_when_only_group_0_has_finished(self):
        self.on_each(self.check_resuming_when_only_group_0_has_finished, MAIN_LAYOUTS)

    def test_resuming_with_another_number_of_groups(self):
        self.on_each(self.check_resuming_with_another_number_of_groups, MAIN_LAYOUTS)

    def test_the_final_test_comes_last_and_is_of_the_checkpoint(self):
        self.on_each(
            self.check_the_final_test_comes_last_and_is_of_the_checkpoint, MAIN_LAYOUTS
        )

    def test_staleness_is_reported_and_bounded(self):
        self.on_each(
            self.check_staleness_is_reported_and_bounded,
            [UNSHARED, WIDE_GROUPS_ACROSS_PROCESSES],
        )

    def test_group_0_warms_up_alone(self):
        self.on_each(self.check_group_0_warms_up_alone, MAIN_LAYOUTS)

    def test_two_groups_in_turn_are_one_worker(self):
        self.on_each(
            self.check_two_groups_in_turn_are_one_worker,
            [SEPARATE, WIDE_GROUPS_IN_ONE_PROCESS, WIDE_GROUPS_ACROSS_PROCESSES],
        )

    def test_a_stop_between_validation_and_test_repeats_no_report(self):
        job = f"{SEPARATE} validate_after: 7 test_after: 7 disp_freq: 1 "
        process, _ = self.start_training(
            f"{job} {ENDLESS} test_steps: {NEVER}", until="Validation @ step 7"
        )
        self.wait_for(process, "(group 1")
        self.stop(process)
        self.assertEqual(self.saved_steps(), [7])
        self.run_job(job + "train_steps: 9", "-resume")
        self.assertEqual(self.reported_steps("validation"), {0: [7]})
        self.assertEqual(self.reported_steps("test"), {0: [7, 9]})

    def test_groups_draw_their_own_dropout_masks(self):
        write_kvfile(self.folder / "train.bin", make_samples(1, seed=1))
        self.edit_job("cropsize: 6 mirror: true", "")
        self.run_job(SEPARATE + "updater { learning_rate { base_lr: 0 } }")
        first, second = ([r["loss"] for r in self.reports("train")[g]] for g in (0, 1))
        self.assertEqual(set(first) & set(second), set())
