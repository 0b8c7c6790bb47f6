"""Runs that are stopped, killed or fail, and go on afterwards."""

import math
import os
import re
import shutil
import signal
from pathlib import Path

from e2e.formats import read_tensors, write_blob_protos, write_tensors
from e2e.harness import FOREVER, SingaTest, limit_file_size

FORMATS = Path(__file__).resolve().parents[1] / "formats"


class ResumeTest(SingaTest):
    def test_equals_an_unbroken_run_on_any_threads(self):
        self.run_job("train_steps: 8 threads: 1")
        self.run_job("", "-test")
        self.run_job("train_steps: 16 threads: 3", "-resume")
        self.run_job("threads: 2", "-resume")
        self.assert_as_unbroken(24)

    def test_an_extended_run_keeps_its_final_test(self):
        self.run_job("train_steps: 14")
        before = self.metrics()
        self.run_job("train_steps: 16", "-resume")
        self.run_job("train_steps: 17", "-resume")
        self.assertEqual(self.metrics()[: len(before)], before)
        tests = [r["step"] for r in self.metrics() if r["phase"] == "test"]
        self.assertEqual(tests, [0, 4, 8, 12, 14, 16, 17])

    def test_stop_signals_save_the_next_step(self):
        for number in (signal.SIGTERM, signal.SIGINT):
            process = self.start_job(f"{FOREVER} checkpoint_freq: 0", "-resume")
            self.wait_for(process, "Train @ step")
            process.send_signal(number)
            process.communicate()
            self.assertEqual(process.returncode, 128 + number)
        self.assertEqual(len(self.saved_steps()), 2)
        steps = self.saved_steps()[-1] + 5
        self.run_job(f"train_steps: {steps}", "-resume")
        self.assert_as_unbroken(steps, "checkpoint_freq: 0")

    def inherit_sighup(self, action):
        self.addCleanup(
            signal.signal, signal.SIGHUP, signal.signal(signal.SIGHUP, action)
        )

    def test_a_closed_terminal_saves_the_next_step(self):
        self.inherit_sighup(signal.SIG_DFL)
        screen, terminal = os.openpty()
        process = self.start_job(f"{FOREVER} checkpoint_freq: 0", stderr=terminal)
        os.close(terminal)
        with open(screen) as lines:
            self.assertTrue(any("Train @ step" in line for line in lines))
        process.send_signal(signal.SIGHUP)
        self.assertEqual(process.wait(), 129)
        [step] = self.saved_steps()
        self.assertGreater(step, 0)

    def test_nohup_keeps_training(self):
        self.inherit_sighup(signal.SIG_IGN)
        # The log overfills the pipe, so the run cannot end before the signal.
        process = self.start_job("train_steps: 2000 disp_freq: 1 checkpoint_freq: 0")
        self.wait_for(process, "Train @ step")
        process.send_signal(signal.SIGHUP)
        process.communicate()
        self.assertEqual((process.returncode, self.saved_steps()), (0, [2000]))

    def test_a_busy_workspace_can_be_waited_for(self):
        self.wait_for(self.start_job(FOREVER), "Train @ step")
        self.assertIn("or wait for that run", self.run_job(status=2))

    def test_a_long_test_can_be_stopped(self):
        process = self.start_job("test_after: 7 test_steps: 2000000000")
        self.wait_for(process, "Validation @ step 7")
        process.terminate()
        process.communicate()
        self.assertEqual((process.returncode, self.saved_steps()), (143, [0, 5, 7]))
        self.run_job("test_after: 7", "-resume")
        self.assert_as_unbroken(24, "test_after: 7")

    def test_survives_kill_9(self):
        process = self.start_job(FOREVER)
        self.wait_for(process, "Train @ step 12")
        process.kill()
        process.wait()
        with (self.workspace / "metrics.jsonl").open("a") as metrics:
            metrics.write('{"step":1,"pha')
        draft = self.workspace / "checkpoint/.step999.safetensors.part"
        draft.write_text("half")
        steps = self.saved_steps()[-1] + 6
        self.run_job(f"train_steps: {steps}", "-resume")
        self.assert_as_unbroken(steps)
        self.assertFalse(draft.exists())

    def test_skips_names_and_keeps_damaged_checkpoints(self):
        self.run_job()
        cut = self.checkpoint(24).read_bytes()[:-9]
        self.checkpoint(24).write_bytes(cut)
        self.checkpoint(20).write_bytes(self.checkpoint(20).read_bytes()[:-1] + b"!")
        log = self.run_job("", "-resume")
        self.assertRegex(log, r"step24.safetensors.* damaged.*cut off")
        self.assertRegex(log, r"step20.safetensors.* damaged.*checksum")
        self.assertIn("Resuming at step 15", log)
        self.assertEqual(Path(f"{self.checkpoint(24)}.damaged").read_bytes(), cut)
        self.assert_as_unbroken(24)

    def test_only_damaged_checkpoints_is_an_error(self):
        self.run_job("checkpoint_freq: 0")
        self.checkpoint(24).write_bytes(b"")
        self.refuse("", "-resume", says=["step24.safetensors", "empty"])

    def test_a_flipped_version_is_skipped_but_not_a_later_one(self):
        self.run_job()
        file = self.checkpoint(24)
        file.write_bytes(file.read_bytes().replace(b'version":"2"', b'version":"3"'))
        self.assertRegex(self.run_job("", "-test"), r"step24.* damaged.*version")
        later = re.sub(rb'(?<=checksum":")\w+', b"0" * 16, file.read_bytes())
        file.write_bytes(later)
        self.refuse("", "-resume", says=["version 3", "newer singa"])

    def test_a_checkpoint_under_another_name_is_skipped(self):
        self.run_job("train_steps: 12")
        shutil.copy(self.checkpoint(5), self.checkpoint(99))
        log = self.run_job("", "-resume")
        self.assertRegex(log, r"step99.safetensors.*holds step 5")
        self.assertIn("Resuming at step 12", log)
        self.assertEqual(list(self.workspace.rglob("*.damaged")), [])

    def test_a_finished_job_is_left_alone(self):
        self.assertIn("starting afresh", self.run_job("", "-resume"))
        before = self.snapshot()
        self.run_job("", "-resume")
        self.run_job("train_steps: 10", "-resume")
        self.assertEqual(self.snapshot(), before)

    def test_a_missing_final_test_is_made_up(self):
        self.run_job()
        file = self.workspace / "metrics.jsonl"
        file.write_text(file.read_text()[:-20])
        self.run_job("", "-resume")
        self.assert_as_unbroken(24)

    def test_parameters_and_updater_must_match(self):
        self.run_job("train_steps: 5")
        self.refuse("updater { type: kSGD }", "-resume", says=["kSGD", "kAdam"])
        self.edit_job("batchsize: 8", "batchsize: 3")
        self.run_job("train_steps: 6", "-resume")
        self.assertIn(rb"\"train\":{\"data\":43}", self.checkpoint(6).read_bytes())
        self.edit_job('"b2"', '"bias"')
        self.refuse("", "-resume", says=["step6.safetensors", 'lacks "bias"'])

    def test_resumes_from_files_of_singa_0_3(self):
        self.run_job('train_steps: 5 cluster { workspace: "old" }')
        tensors = read_tensors(self.checkpoint(5, "old"))
        model = {k: v for k, v in tensors.items() if not k.endswith((":h", ":v"))}
        (self.workspace / "checkpoint").mkdir(parents=True)
        write_blob_protos(self.workspace / "checkpoint/step5-worker0", model)
        (self.workspace / "checkpoint/step5-worker1").touch()
        self.run_job(
            "train_steps: 7 updater { learning_rate { base_lr: 0 } }", "-resume"
        )
        self.assertEqual(self.metrics()[0]["step"], 6)
        self.assertEqual(read_tensors(self.checkpoint(7))["w2"], model["w2"])

    def test_format_version_1_still_resumes(self):
        shutil.copytree(FORMATS / "version1", self.folder, dirs_exist_ok=True)
        self.run_job("cluster { workspace: '.' }", "-resume")
        self.run_job()
        resumed = read_tensors(self.checkpoint(8, "."))
        for name, (_, values) in read_tensors(self.checkpoint(8)).items():
            for found, wanted in zip(resumed[name][1], values, strict=True):
                self.assertAlmostEqual(found, wanted, places=5)
        self.assertEqual([r["step"] for r in self.metrics(".")], [6])
        self.assertAlmostEqual(
            self.metrics(".")[0]["loss"], self.metrics()[-1]["loss"], 5
        )

    def test_divergence_keeps_the_last_good_checkpoint(self):
        self.edit_job("kBatchNorm", "kReLU")
        self.edit_job("type: kFixed base_lr: 0.01 warmup_steps: 8", "type: kFixedStep")
        log = self.run_job(
            """disp_freq: 0 updater { type: kSGD learning_rate {
               fixedstep_conf { step: [0, 12] step_lr: [0.01, 1e30] } } }""",
            status=1,
        )
        self.assertRegex(log, r"step 13: .*not finite.*base_lr.*step10.safetensors")
        self.assertEqual(self.saved_steps(), [0, 5, 10])

    def test_a_checkpoint_that_diverges_at_once_makes_way(self):
        self.edit_job("kBatchNorm", "kReLU")
        self.edit_job("type: kAdam", "type: kSGD")
        log = self.run_job(
            """checkpoint_freq: 1 updater { learning_rate { base_lr: 1e30 } }""",
            status=1,
        )
        self.assertRegex(log, r"step1.safetensors.diverged.*good.*step0.safetensors")
        self.assertTrue(Path(f"{self.checkpoint(1)}.diverged").exists())
        self.assertIn("step0.safetensors", self.run_job("", "-test"))
        self.assertIn("Resuming at step 0", self.run_job("", "-resume"))

    def test_the_only_checkpoint_stays_even_if_it_diverges(self):
        write_tensors(self.folder / "big", {"w2": ([3, 64], [3e38] * 192)})
        self.run_job('checkpoint_path: "big" test_freq: 0 validate_freq: 0', status=1)
        self.assertEqual(self.saved_steps(), [0])

    def test_a_test_loss_that_is_not_finite_costs_no_training(self):
        self.make_test_samples_overflow()
        log = self.run_job("test_after: 8 validate_freq: 0", status=1)
        self.assertRegex(log, r"test loss is not finite.*test data.*std_value.*step8")
        self.assertEqual(self.saved_steps(), [0, 5, 8])

    def test_weights_that_are_not_finite_are_not_saved(self):
        write_tensors(self.folder / "big", {"w2": ([3, 64], [100] * 192)})
        log = self.run_job(
            """checkpoint_path: "big" train_steps: 1 updater { type: kSGD
               weight_decay: 1 learning_rate { base_lr: 1e38 warmup_steps: 0 } }""",
            status=1,
        )
        self.assertIn("holds a value that is not finite", log)
        self.assertEqual(self.saved_steps(), [0])
        self.assertTrue(
            all(map(math.isfinite, read_tensors(self.checkpoint(0))["w2"][1]))
        )

    def test_a_full_disk_leaves_older_checkpoints_whole(self):
        self.run_job("train_steps: 8")
        log = self.run_job("", "-resume", status=1, preexec_fn=limit_file_size(3000))
        self.assertRegex(log, r"step10.safetensors.*too large.*step8.safetensors")
        self.assertEqual(len(os.listdir(self.workspace / "checkpoint")), 3)
        self.run_job("", "-resume")
        self.assert_as_unbroken(24)

    def test_unwritable_metrics_do_not_cost_the_model(self):
        override = f"{FOREVER} checkpoint_freq: 0"
        log = self.run_job(override, status=1, preexec_fn=limit_file_size(20000))
        self.assertIn("metrics.jsonl", log)
        self.assertGreaterEqual(self.saved_steps()[0], self.metrics()[-1]["step"])

    def test_a_closed_log_does_not_cost_the_model(self):
        reader, writer = os.pipe()
        os.close(reader)
        process = self.start_job("train_steps: 4", stderr=writer)
        os.close(writer)
        self.assertEqual(process.wait(), 0)
        self.run_job("", "-resume", preexec_fn=lambda: os.close(2))
        self.assert_as_unbroken(24)

    def test_a_removed_workspace_does_not_cost_the_model(self):
        process = self.start_job(f"{FOREVER} checkpoint_freq: 0")
        self.wait_for(process, "Train @ step")
        shutil.rmtree(self.workspace)
        process.terminate()
        process.communicate()
        self.assertEqual((process.returncode, len(self.saved_steps())), (143, 1))

    def test_a_workspace_has_one_trainer_and_any_readers(self):
        process = self.start_job(f"{FOREVER} checkpoint_freq: 2000000000")
        self.wait_for(process, "checkpoint to")
        for flags in ([], ["-resume"]):
            self.assertIn("in use", self.run_job("", *flags, status=2))
        self.run_job("", "-test")
        self.run_job("", "-check")
        self.assertEqual(self.saved_steps(), [0])
