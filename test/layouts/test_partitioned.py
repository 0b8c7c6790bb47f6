"""Tensor-parallel layers (split by feature), and layers that are left whole."""

import re
import subprocess

from e2e.formats import read_tensors, write_kvfile
from e2e.harness import make_samples

from layouts import ledger
from layouts.asynchronous import NEVER, AsynchronousTest
from layouts.harness import (
    BY_FEATURE,
    ENDLESS,
    HYBRID,
    OVER_TCP,
    SEPARATE_SERVERS,
    SIX_WORKERS,
    STEPS,
    TWO_PROCESSES,
    TWO_WORKERS,
    LayoutTest,
    cluster,
    dense,
    layers,
    workspace,
)

THREE_WORKERS = cluster(nworkers_per_group=3, nworkers_per_procs=3)
WHOLE = " neuralnet { partition_dim: -1 } "
AUTOMATIC = " neuralnet { auto_partition: true } "
MOMENTUM = " updater { type: kSGD momentum: 0.9 } "


class SynchronousTest(LayoutTest):
    def test_every_split_with_adam_dropout_and_batch_norm(self):
        for split in [BY_FEATURE, HYBRID, WHOLE, AUTOMATIC]:
            self.assert_one_answer(
                f"{split} test_steps: -1", [THREE_WORKERS, TWO_PROCESSES, OVER_TCP]
            )

    def test_more_workers_than_filters_or_samples(self):
        self.edit_job("batchsize: 8", "batchsize: 2")
        log = self.assert_one_answer(BY_FEATURE, [SIX_WORKERS])
        self.assertEqual(log.count("split into more than 4, so 2 will be idle"), 1, log)

    def test_large_shards_in_either_orientation(self):
        # Their rows straddle the parts in which a checkpoint is read and written.
        job = layers(
            dense("rows", "drop", 1111),
            dense("columns", "rows", 131).replace("131", "131 transpose: true"),
            'name: "fc" srclayers: "columns"',
            more="partition_dim: 1",
        )
        self.assert_one_answer(job + MOMENTUM, [THREE_WORKERS, TWO_PROCESSES], steps=4)

    def test_a_test_net_that_is_split_in_another_way(self):
        self.edit_job(
            'name: "fc" type', 'name: "fc" include: kTrain partition_dim: 1 type'
        )
        self.edit_job(
            'layer { name: "loss"',
            f"layer {{ {dense('fc', 'drop', 3, 'include: [kVal, kTest] partition_dim: 0')} }}"
            'layer { name: "loss"',
        )
        self.assert_one_answer("", [TWO_PROCESSES])

    def test_repeats_and_resumes_bit_for_bit(self):
        for layout in [BY_FEATURE + THREE_WORKERS, HYBRID + TWO_PROCESSES]:
            with self.subTest(layout=layout):
                self.run_job(f"{layout} train_steps: 8 threads: 1")
                self.run_job(f"{layout} threads: 6", "-resume")
                self.assert_as_unbroken(STEPS, layout)

    def test_resumes_on_any_other_partitioning(self):
        self.run_job("checkpoint_freq: 4" + workspace("one"))
        layouts = [
            BY_FEATURE + THREE_WORKERS,
            "",
            HYBRID + TWO_PROCESSES,
            TWO_WORKERS,
            BY_FEATURE + SIX_WORKERS,
            WHOLE + OVER_TCP,
        ]
        for leg, layout in enumerate(layouts, start=1):
            job = f"{layout} checkpoint_freq: 4 train_steps: {4 * leg}"
            self.run_job(job, "-resume")
        self.assert_as_one_worker()

    def test_debug_logs_the_first_workers_shards(self):
        log = self.assert_one_answer("debug: true" + BY_FEATURE, [THREE_WORKERS], 1)
        [logged] = re.findall(r"step 0  fc .* w2:(\S+)", log)
        first_row = read_tensors(self.checkpoint(1))["w2"][1][:64]
        self.assertAlmostEqual(float(logged), sum(map(abs, first_row)) / 64, 6)

    def test_a_signal_to_one_process_in_a_test_stops_all(self):
        job = f"{BY_FEATURE} {TWO_PROCESSES} {ENDLESS} test_after: 2 test_freq: 1"
        process, pids = self.start_training(
            f"{job} disp_freq: 1 test_steps: {NEVER}", until="Train @ step 1"
        )
        subprocess.run(["kill", str(pids[1])], check=True)
        self.finish(process, 143)
        self.assertEqual(self.saved_steps(), [2])

    def test_data_that_fails_in_a_test_ends_the_job(self):
        # Only data that is too large to hold is read while the job runs.
        write_kvfile(self.folder / "test.bin", make_samples(2, seed=2) * 600000)
        job = f"{HYBRID} {TWO_PROCESSES} {ENDLESS} test_after: 2 test_freq: 1"
        process, _ = self.start_training(
            f"{job} disp_freq: 1 test_steps: {NEVER}", until="Train @ step 1"
        )
        (self.folder / "test.bin").write_bytes(b"")
        log = process.stderr.read()
        self.assertIn(process.wait(), (1, 2), log)
        self.assertIn("test.bin", self.only_error(log))
        self.assertEqual(self.saved_steps(), [2])

    def test_a_model_too_large_for_one_process(self):
        limit = self.address_space_limit(700 << 20)
        # With momentum it takes 800 MB.
        job = MOMENTUM + "train_steps: 1 checkpoint_freq: 0 threads: 1"
        job += layers(
            dense("up", "drop", 10000),
            dense("across", "up", 10000),
            'name: "fc" srclayers: "across"',
            more="partition_dim: 1",
        )
        self.refuse(job, says=["ulimit -v", "more hosts"], preexec_fn=limit)
        self.run_job(job + cluster(nworkers_per_group=5), preexec_fn=limit)
        self.assertGreater(self.checkpoint(1).stat().st_size, 800e6)


WIDE_GROUPS = cluster(nworker_groups=2, nworkers_per_group=3, nworkers_per_procs=6)
WIDE_GROUPS_APART = cluster(nworker_groups=2, nworkers_per_group=2, nservers_per_group=3)
WIDE_GROUPS_ON_TWO_SERVER_GROUPS = WIDE_GROUPS_APART + cluster(nserver_groups=2, sync_freq=3)


class DownpourTest(AsynchronousTest):
    def test_every_batch_is_applied_once(self):
        wide_groups = [WIDE_GROUPS, WIDE_GROUPS_APART, WIDE_GROUPS_ON_TWO_SERVER_GROUPS]
        self.on_each(
            self.check_every_batch_is_applied_once,
            [WHOLE + WIDE_GROUPS_APART, *(BY_FEATURE + each for each in wide_groups)],
        )

    def test_stopping_and_resuming_loses_no_batch(self):
        self.check_stopping_and_resuming_loses_no_batch(BY_FEATURE + WIDE_GROUPS_APART)

    def test_two_groups_in_turn_are_one_worker(self):
        self.on_each(
            self.check_two_groups_in_turn_are_one_worker,
            [BY_FEATURE + WIDE_GROUPS, HYBRID + WIDE_GROUPS_APART],
        )

    def test_the_final_test_comes_last_and_is_of_the_checkpoint(self):
        self.check_the_final_test_comes_last_and_is_of_the_checkpoint(
            HYBRID + WIDE_GROUPS_ON_TWO_SERVER_GROUPS
        )


ROUNDED = cluster(bfloat16_wire=True)


class Bfloat16WireTest(LayoutTest):
    def final_loss(self, job):
        self.run_job(f"{job} {MOMENTUM} test_steps: -1")
        return self.metrics()[-1]["loss"]

    def test_rounding_changes_the_result_a_little(self):
        exact = self.final_loss(TWO_PROCESSES)
        for split in ["", BY_FEATURE, HYBRID]:
            with self.subTest(split=split):
                rounded = self.final_loss(split + TWO_PROCESSES + ROUNDED)
                self.assertNotEqual(rounded, self.final_loss(split + TWO_PROCESSES))
                self.assertAlmostEqual(rounded, exact, delta=0.02 * exact)

    def test_resumes_bit_for_bit_from_a_periodic_checkpoint(self):
        layout = HYBRID + TWO_PROCESSES + ROUNDED
        self.run_job(layout + "train_steps: 20")
        self.run_job(layout, "-resume")
        self.assert_as_unbroken(STEPS, layout)

    def test_nothing_is_rounded_within_a_process(self):
        self.assert_one_answer(HYBRID, [THREE_WORKERS + ROUNDED])

    def test_what_rounding_drops_is_sent_later(self):
        # Each step adds 257 / 256 of a unit, which is no bfloat16, to 4 columns.
        ledger.write_job(self.folder)
        write_kvfile(self.folder / "units.bin", [(0, b"\1" + bytes(330))])
        write_kvfile(self.folder / "targets.bin", [(0, b"\1" * ledger.OUTPUTS)])
        self.edit_job("mean_value: 0", f"mean_value: {-1 / 256}")
        steps = 64
        self.run_job(f"train_steps: {steps} checkpoint_freq: 0" + SEPARATE_SERVERS + ROUNDED)
        weight = read_tensors(self.checkpoint(steps))["w"][1][0]
        self.assertEqual(weight, ledger.BATCH * steps * 257 / 256)

    def test_server_groups_lose_no_change_to_rounding(self):
        # Each worker has its server beside it, so only changes are rounded.
        ledger.write_job(self.folder)
        self.run_job(
            cluster(nworker_groups=2, nserver_groups=2) + ROUNDED + "train_steps: 200"
        )
        row = read_tensors(self.checkpoint(200))["w"][1][: ledger.SAMPLES]
        self.assertEqual(row, ledger.row_after(range(400)))
