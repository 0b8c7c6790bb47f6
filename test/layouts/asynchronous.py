"""What holds for every way of running several worker groups."""

import math
import re

from e2e.formats import read_group_steps, read_tensors

from layouts import ledger
from layouts.harness import ENDLESS, LayoutTest, cluster, workspace

NEVER = 2000000000


class AsynchronousTest(LayoutTest):
    def on_each(self, check, layouts):
        """Calls check(layout), each time in a new folder."""
        for layout in layouts:
            with self.subTest(layout=layout):
                self.setUp()
                check(layout)

    def groups_in(self, layout):
        return int(re.search(r"nworker_groups: (\d+)", layout)[1])

    def ledger_rows(self, step):
        """The different rows of the weights in a checkpoint."""
        values = read_tensors(self.checkpoint(step))["w"][1]
        starts = range(0, len(values), ledger.SAMPLES)
        return {tuple(values[i : i + ledger.SAMPLES]) for i in starts}

    def assert_ledger_holds(self, step, batches):
        wanted = ledger.row_after(batches)
        for row in self.ledger_rows(step):
            wrong = [(i, row[i], w) for i, w in enumerate(wanted) if row[i] != w]
            self.assertFalse(wrong[:5], f"(sample, found, wanted) at step {step}")

    def assert_checkpoints_hold_their_batches(self):
        for step in self.saved_steps():
            group_steps = read_group_steps(self.checkpoint(step))
            self.assertEqual(group_steps[0], step)
            self.assert_ledger_holds(step, ledger.batches_of(group_steps))

    def assert_each_group_had_its_batches(self, groups, steps):
        self.assertEqual(read_group_steps(self.checkpoint(steps)), [steps] * groups)
        self.assertEqual(
            self.reported_steps("train"), {g: [*range(steps)] for g in range(groups)}
        )
        for group, records in self.reports("train").items():
            for record in records:
                wanted = ledger.loss_of(group + record["step"] * groups)
                self.assertAlmostEqual(record["loss"] / wanted, 1, 4, record)

    def check_every_batch_is_applied_once(self, layout):
        ledger.write_job(self.folder)
        self.run_job(layout)
        self.assertEqual(self.saved_steps(), [0, 13, 26, 30])
        self.assert_checkpoints_hold_their_batches()
        self.assert_each_group_had_its_batches(self.groups_in(layout), 30)

    def check_racing_groups_apply_no_batch_twice(self, layout):
        ledger.write_job(self.folder)
        groups = self.groups_in(layout)
        steps = 81 // groups  # So many batches repeat no sample.
        log = self.run_job(f"{layout} train_steps: {steps}")
        self.assertNotIn("Server", log)
        self.assert_each_group_had_its_batches(groups, steps)
        wanted = ledger.row_after(range(groups * steps))
        rows = self.ledger_rows(steps)
        for row in rows:
            self.assertTrue(all(a in (0, b) for a, b in zip(row, wanted, strict=True)))
        self.assertTrue(any(map(any, rows)))

    def check_stopping_and_resuming_loses_no_batch(self, layout):
        ledger.write_job(self.folder)
        process, _ = self.start_training(layout + ENDLESS, until="Train @ step 9 ")
        self.stop(process)
        [step] = self.saved_steps()
        steps = max(read_group_steps(self.checkpoint(step))) + 3
        self.assert_checkpoints_hold_their_batches()
        self.run_job(f"{layout} checkpoint_freq: 0 train_steps: {steps}", "-resume")
        self.assert_checkpoints_hold_their_batches()
        self.assert_each_group_had_its_batches(self.groups_in(layout), steps)

    def check_going_back_to_a_checkpoint_repeats_no_report(self, layout):
        ledger.write_job(self.folder)
        self.run_job(layout)
        for step in (26, 30):
            self.checkpoint(step).unlink()
        self.assertIn("Resuming at step 13", self.run_job(layout, "-resume"))
        self.assert_checkpoints_hold_their_batches()
        self.assert_each_group_had_its_batches(self.groups_in(layout), 30)

    def check_resuming_when_only_group_0_has_finished(self, layout):
        ledger.write_job(self.folder)
        groups = self.groups_in(layout)
        process, _ = self.start_training(f"{layout} {ENDLESS} warmup_steps: {NEVER}")
        self.stop(process)
        [steps] = self.saved_steps()
        self.assertEqual(
            read_group_steps(self.checkpoint(steps)), [steps] + [0] * (groups - 1)
        )
        self.use_copies_in_tests()
        self.run_job(
            f"{layout} train_steps: {steps} test_freq: 9 test_steps: 1", "-resume"
        )
        self.assertEqual(self.saved_steps(), [steps])
        self.assert_checkpoints_hold_their_batches()
        self.assert_each_group_had_its_batches(groups, steps)
        self.assertEqual(self.reported_steps("test"), {0: [steps]})

    def check_the_final_test_comes_last_and_is_of_the_checkpoint(self, layout):
        # The warm-up makes group 0 finish long before the others.
        for warm_up in (0, 24):
            job = f"{layout} test_steps: -1 warmup_steps: {warm_up}"
            self.run_job(job)
            self.assertEqual(self.reported_steps("test"), {0: [*range(0, 25, 4)]})
            self.assertEqual(self.reported_steps("validation"), {0: [0, 7, 14, 21]})
            last = self.metrics()[-1]
            self.assertEqual((last["phase"], last["step"]), ("test", 24))
            self.assertLess(last["loss"], math.log(3))  # Better than guessing.
            again = re.search(
                r"Loss = (\S+), accuracy = (\S+)", self.run_job(job, "-test")
            )
            self.assertAlmostEqual(float(again[1]), last["loss"], delta=2e-6)
            self.assertAlmostEqual(float(again[2]), last["accuracy"], delta=2e-6)

    def check_staleness_is_reported_and_bounded(self, layout):
        groups = self.groups_in(layout)
        job = f"{layout} train_steps: 41 disp_freq: 4 checkpoint_freq: 17"
        for bound in (0, 1, 3):
            log = self.run_job(job + cluster(max_staleness=bound))
            self.assertEqual(
                self.reported_steps("train"),
                {g: [*range(0, 41, 4)] for g in range(groups)},
            )
            for group, records in self.reports("train").items():
                for record in records:
                    self.assertLessEqual(0, record["staleness"])
                    self.assertLessEqual(record["staleness"], record["max_staleness"])
                    self.assertLessEqual(record["max_staleness"], bound)
                    self.assertIn(
                        f"group {group}, staleness {record['staleness']:.1f} "
                        f"(max {record['max_staleness']})",
                        log,
                    )

    def check_group_0_warms_up_alone(self, layout):
        self.run_job(f"{layout} disp_freq: 1 warmup_steps: 9")
        train = [r for r in self.metrics() if r["phase"] == "train"]
        self.assertEqual(
            [(r["group"], r["step"], r["max_staleness"]) for r in train[:9]],
            [(0, step, 0) for step in range(9)],
        )
        groups = self.groups_in(layout)
        self.assertEqual(len(train), 24 * groups)
        self.assertEqual(read_group_steps(self.checkpoint(5)), [5] + [0] * (groups - 1))

    def check_two_groups_in_turn_are_one_worker(self, layout):
        """With no staleness, and group 0 first, they take the batches in order."""
        # The learning rate follows the step, which two batches now share.
        self.edit_job(" warmup_steps: 8", "")
        job = f"disp_freq: 1 checkpoint_freq: {NEVER} "
        self.run_job(job + "train_steps: 24" + workspace("one"))
        job += f"{layout} warmup_steps: 1" + cluster(max_staleness=0)
        self.run_job(job + "train_steps: 12")
        self.assert_checkpoints_close(self.checkpoint(12), self.checkpoint(24, "one"))
        found = [r["loss"] for r in self.metrics() if r["phase"] == "train"]
        for loss, wanted in zip(found, self.reports("train", "one")[0], strict=True):
            self.assert_close(loss, wanted["loss"], wanted)

    def check_resuming_with_another_number_of_groups(self, layout):
        """The data goes on where it stood, and so do the weights."""
        ledger.write_job(self.folder)
        groups = self.groups_in(layout)
        self.run_job("train_steps: 5")
        self.run_job(f"{layout} train_steps: 9", "-resume")
        self.assert_ledger_holds(9, range(5 + 4 * groups))
        self.run_job("train_steps: 12", "-resume")
        self.assert_ledger_holds(12, range(8 + 4 * groups))
        self.assertEqual(
            self.reported_steps("train"),
            {0: [*range(12)]} | {g: [5, 6, 7, 8] for g in range(1, groups)},
        )
