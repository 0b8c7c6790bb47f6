"""checkpoint_path, and the model that -test takes."""

import math
import shutil

from e2e.formats import read_tensors, write_blob_protos, write_tensors
from e2e.harness import SingaTest


class LoadingTest(SingaTest):
    def test_later_files_win_and_absent_names_are_reported(self):
        first = {"b2": ([3], [1, 2, 3]), "w1": ([4, 9], [0.5] * 36)}
        write_blob_protos(self.folder / "old", first)
        write_tensors(self.folder / "plain", {"b2": ([1, 3], [4, 5, 6])})
        log = self.run_job('checkpoint_path: ["old", "plain"] train_steps: 0')
        loaded = read_tensors(self.checkpoint(0))
        self.assertEqual((loaded["w1"], loaded["b2"]), (first["w1"], ([3], [4, 5, 6])))
        self.assertRegex(log, r'initialising .*"w2"')

    def test_own_checkpoint_gives_all_but_optimiser_state(self):
        self.run_job()
        trained = read_tensors(self.checkpoint(24))
        self.run_job('checkpoint_path: "ws/checkpoint/step24-worker0" train_steps: 0')
        for name, (_, values) in read_tensors(self.checkpoint(0)).items():
            state = name.endswith((":h", ":v"))
            self.assertEqual(values, [0] * len(values) if state else trained[name][1])

    def test_a_file_that_was_set_aside_is_pointed_to(self):
        self.run_job()
        override = 'checkpoint_path: "ws/checkpoint/step24.safetensors" train_steps: 1'
        self.run_job(override)
        moved = "ws/earlier/1/checkpoint/step24.safetensors"
        self.refuse(override, says=[moved])
        self.assertIn(moved, self.run_job(override, "-check"))
        log = self.run_job(override, "-test")
        self.assertIn(moved, log)
        self.assertIn("Load from checkpoint file ws/checkpoint/step1.safetensors", log)
        self.run_job(override, "-resume")
        self.refuse(override.replace("24", "23"), "-check", says=["step23"])

    def test_test_net_shares_from_default_names_of_the_training_net(self):
        self.edit_job('param { name: "w2" } param { name: "b2" }', "include: kTrain")
        self.edit_job("kSoftmaxLoss", "kSoftmaxLoss include: kTrain")
        tied = """validate_freq: 0 test_steps: -1 neuralnet {
            layer { name: "twin" type: kInnerProduct include: kTest srclayers: "drop"
              innerproduct_conf { num_output: 3 }
              param { share_from: "fc_weight" } param { share_from: "fc_bias" } }
            layer { name: "score" type: kSoftmaxLoss include: kTest
              srclayers: ["twin", "data"] } }"""
        self.run_job(tied)
        loss = self.metrics()[-1]["loss"]
        self.assertIn(f"Loss = {loss:f}", self.run_job(tied, "-test"))
        self.refuse(tied.replace("fc_bias", "relu_bias"), "-test", says=["relu_bias"])

    def test_wrong_files_are_refused(self):
        self.run_job()
        write_tensors(self.folder / "turned", {"w2": ([64, 3], [0] * 192)})
        write_tensors(self.folder / "other", {"dense": ([1], [0])})
        write_tensors(self.folder / "broken", {"b2": ([3], [0, math.inf, 0])})
        (self.folder / "empty").touch()
        for name, says in {
            "turned": ["job.conf:19", '"w2"', "(3, 64)", "(64, 3)"],
            "other": ["matches no parameter", '"dense"', '"w1"'],
            "broken": ['value 1 of "b2"', "not finite"],
            "empty": ["matches no parameter"],
            "missing": ["No such file"],
            "train.bin": ["not a checkpoint"],
            "job.conf": ["not a checkpoint"],
            "ws": ["directory"],
        }.items():
            for flags in ([], ["-check"]):
                with self.subTest(name=name, flags=flags):
                    self.refuse(
                        f'checkpoint_path: "{name}"', *flags, says=[name, *says]
                    )

    def test_test_needs_no_training_data_and_writes_nothing(self):
        self.run_job("test_steps: -1")
        (self.folder / "train.bin").unlink()
        before = self.snapshot()
        figures = "Loss = {loss:f}, accuracy = {accuracy:f}".format(
            **self.metrics()[-1]
        )
        self.assertIn(figures, self.run_job("test_steps: -1", "-test"))
        self.assertIn(figures, self.run_job("test_steps: 0", "-test", "-resume"))
        self.assertEqual(self.snapshot(), before)

    def test_order_of_trained_models(self):
        self.run_job()
        shutil.copy(self.checkpoint(10), self.folder / "outside")
        inside = 'checkpoint_path: "ws/checkpoint/step5.safetensors"'
        outside = 'checkpoint_path: "outside"'
        for override, flags, chosen in [
            (inside, ["-model", "outside"], "outside"),
            (f"{inside} {outside}", [], "ws/checkpoint/step5.safetensors"),
            (outside, [], "ws/checkpoint/step24.safetensors"),
            (outside + ' cluster { workspace: "new" }', [], "outside"),
        ]:
            log = self.run_job(override, "-test", *flags)
            self.assertEqual(log.count("Load from"), 1)
            self.assertIn(f"Load from checkpoint file {chosen}\n", log)

    def test_test_needs_the_whole_model(self):
        self.refuse("", "-test", says=["no trained model", "-model"])
        write_tensors(self.folder / "part", {"b2": ([3], [0, 0, 0])})
        self.refuse("", "-test", "-model", "part", says=["lacks", '"w1"'])

    def test_parameters_of_the_test_net_alone_are_refused(self):
        self.run_job()
        extra = """neuralnet { layer { name: "extra" type: kInnerProduct include: kTest
                   srclayers: "fc" innerproduct_conf { num_output: 2 } } }"""
        for flags in [], ["-test"], ["-resume"]:
            self.refuse(extra, *flags, says=['"extra_weight"', "never trains"])
