"""One group of workers computes what one worker would."""

import re
import shutil

from e2e.formats import read_tensors

from layouts.harness import (
    OVER_TCP,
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

THREE_WORKERS = cluster(
    nworkers_per_group=3,
    nworkers_per_procs=3,
    nservers_per_group=2,
    nservers_per_procs=2,
)
LAYOUTS = [TWO_WORKERS, THREE_WORKERS, TWO_PROCESSES, OVER_TCP]


class SynchronousTest(LayoutTest):
    def test_dropout_shuffling_cropping_and_batch_norm(self):
        self.assert_one_answer("", LAYOUTS)

    def test_whole_sets_whose_last_batch_leaves_workers_empty(self):
        # 23 samples in batches of 5.
        self.assert_one_answer(
            "test_steps: -1 validate_steps: -1", [*LAYOUTS, SIX_WORKERS]
        )

    def test_more_workers_than_a_test_batch_has_samples(self):
        in_one_process = cluster(nworkers_per_group=7, nworkers_per_procs=7)
        self.assert_one_answer("", [SIX_WORKERS, in_one_process])

    def test_more_workers_than_a_training_batch_has_samples(self):
        self.edit_job("batchsize: 8", "batchsize: 3")
        log = self.assert_one_answer("", [SIX_WORKERS])
        self.assertEqual(log.count("so 3 will have none"), 1, log)
        self.assertEqual(len(re.findall(r"Worker \(.*\)  start", log)), 6)

    def test_more_servers_than_buckets(self):
        servers = cluster(nservers_per_group=40, nservers_per_procs=20)
        self.assert_one_answer("", [TWO_WORKERS + servers])

    def test_a_model_of_many_buckets(self):
        # Adam would magnify the rounding of the many gradients near zero.
        job = "updater { type: kSGD momentum: 0.9 }" + layers(
            dense("wide", "drop", 2500), 'name: "fc" srclayers: "wide"'
        )
        self.assert_one_answer(job, LAYOUTS, steps=4)

    def test_one_worker_with_separate_servers(self):
        layout = cluster(server_worker_separate=True, nservers_per_group=2)
        log = self.assert_one_answer("", [layout])
        self.assertEqual(log.count("proc #"), 3)

    def test_64_workers_and_16_servers_in_one_process(self):
        self.edit_job("batchsize: 8", "batchsize: 100")
        layout = cluster(
            nworkers_per_group=64,
            nworkers_per_procs=64,
            nservers_per_group=16,
            nservers_per_procs=16,
        )
        log = self.assert_one_answer("test_steps: -1", [layout], steps=6)
        self.assertEqual(len(re.findall(r"Worker \(.*\)  start", log)), 64)
        self.assertEqual(len(re.findall(r"Server \(.*\) start", log)), 16)
        self.assertEqual(log.count("proc #"), 1)
        self.assertNotIn("no samples", log)

    def test_every_updater_with_clipping_and_a_schedule(self):
        for updater in [
            "type: kNesterov momentum: 0.9",
            "type: kSGD clip_low: -0.02 clip_high: 0.02",
            "type: kAdaGrad",
            "type: kRMSProp rmsprop_conf { rho: 0.9 }",
            "type: kAdaDelta rmsprop_conf { rho: 0.9 }",
            "type: kAdamMax",
            "type: kAdamW weight_decay: 0.1",
        ]:
            with self.subTest(updater=updater):
                job = f"""updater {{ {updater} learning_rate {{ type: kExponential
                    exponential_conf {{ change_freq: 3 }} }} }}"""
                self.assert_one_answer(job, [THREE_WORKERS], steps=6)

    def test_scales_of_single_parameters(self):
        self.edit_job('name: "w1"', 'name: "w1" lr_scale: 3 wd_scale: 0')
        self.edit_job('name: "w2"', 'name: "w2" lr_scale: 0.5 wd_scale: 4')
        self.edit_job('name: "b2"', 'name: "b2" lr_scale: 0')
        job = "updater { type: kSGD momentum: 0.5 weight_decay: 0.1 }"
        self.assert_one_answer(job, [TWO_WORKERS, TWO_PROCESSES])
        self.assertEqual(read_tensors(self.checkpoint(STEPS))["b2"][1], [0, 0, 0])

    def test_tied_parameters(self):
        job = layers(
            dense("first", "drop", 64, 'param { name: "tied" }'),
            'name: "between" type: kSTanh srclayers: "first"',
            dense("second", "between", 64, 'param { share_from: "tied" }'),
            'name: "fc" srclayers: "second"',
        )
        job += "updater { type: kSGD momentum: 0.9 }"
        self.assert_one_answer(job, [THREE_WORKERS, TWO_PROCESSES])

    def test_a_parameter_that_no_gradient_reaches_stays(self):
        # It fills whole buckets, and shares one with parameters that learn.
        job = "updater { weight_decay: 0.1 }" + layers(
            dense("aside", "drop", 700, 'param { name: "unreached" }'),
            'name: "guess" type: kAccuracy srclayers: ["aside", "data"]',
        )
        self.assert_one_answer(job, [THREE_WORKERS, TWO_PROCESSES], steps=4)
        first, last = (read_tensors(self.checkpoint(step)) for step in (0, 4))
        self.assertEqual(first["unreached"], last["unreached"])
        self.assertNotEqual(first["w2"], last["w2"])

    def test_a_net_that_slices_and_joins_the_batch(self):
        self.edit_job("batchsize: 5", "batchsize: 6")
        job = layers(
            """name: "halves" type: kSlice srclayers: "drop"
               slice_conf { slice_dim: 0 num_slices: 2 }""",
            'name: "upper" type: kSigmoid srclayers: "halves"',
            'name: "lower" type: kSTanh srclayers: "halves"',
            """name: "whole" type: kConcate srclayers: ["upper", "lower"]
               concate_conf { concate_dim: 0 num_concates: 2 }""",
            'name: "fc" srclayers: "whole"',
        )
        log = self.assert_one_answer(job, [THREE_WORKERS, TWO_PROCESSES])
        self.assertEqual(log.count("cuts or joins along the batch"), 2, log)

    def test_debug_logs_each_norm_once(self):
        log = self.assert_one_answer("debug: true", [TWO_WORKERS, OVER_TCP], steps=1)
        [logged] = re.findall(r"step 0  fc .* w2:(\S+)", log)
        weights = read_tensors(self.checkpoint(1))["w2"][1]
        self.assertAlmostEqual(float(logged), sum(map(abs, weights)) / 192, 6)

    def test_a_job_that_starts_late_or_has_no_steps(self):
        self.assert_one_answer("step: 17", [TWO_PROCESSES])
        self.assert_one_answer("", [TWO_PROCESSES], steps=0)

    def test_starts_from_a_checkpoint_path(self):
        self.run_job("train_steps: 5 seed: 1" + workspace("old"))
        job = f'checkpoint_path: "{self.checkpoint(5, "old")}"'
        self.assert_one_answer(job, [TWO_WORKERS, OVER_TCP], steps=4)

    def test_repeats_and_resumes_bit_for_bit(self):
        for layout in [THREE_WORKERS, SIX_WORKERS, OVER_TCP]:
            with self.subTest(layout=layout):
                self.run_job(f"{layout} train_steps: 8 threads: 1")
                self.run_job(f"{layout} train_steps: 16 threads: 6", "-resume")
                self.run_job(layout, "-resume")
                self.assert_as_unbroken(STEPS, layout)

    def test_resumes_on_any_other_layout(self):
        self.run_job("checkpoint_freq: 4" + workspace("one"))
        layouts = [THREE_WORKERS, "", TWO_PROCESSES, SIX_WORKERS, OVER_TCP, ""]
        for leg, layout in enumerate(layouts, start=1):
            job = f"{layout} checkpoint_freq: 4 train_steps: {4 * leg}"
            self.run_job(job, "-resume")
        self.assert_as_one_worker()

    def test_a_finished_job_is_left_alone(self):
        self.run_job(OVER_TCP)
        before = self.snapshot()
        self.assertIn("Nothing to do", self.run_job(TWO_PROCESSES, "-resume"))
        self.assertEqual(self.snapshot(), before)

    def test_a_missing_final_test_is_made_up(self):
        self.run_job(TWO_PROCESSES)
        shutil.copytree(self.workspace, self.folder / "whole")
        file = self.workspace / "metrics.jsonl"
        file.write_text(file.read_text()[:-20])
        self.run_job(TWO_PROCESSES, "-resume")
        self.assertEqual(self.metrics(), self.metrics("whole"))
