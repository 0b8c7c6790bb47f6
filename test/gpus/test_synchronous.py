"""One group of workers on GPUs computes what one worker on the CPU would."""

import re

from e2e.formats import read_tensors
from layouts.harness import (
    ENDLESS,
    STEPS,
    LayoutTest,
    cluster,
    dense,
    layers,
    workspace,
)

from gpus.harness import (
    BESIDE_CPU,
    COLLECTIVE,
    COLLECTIVE_OF_FOUR,
    GPU_PROCESSES,
    GPU_SERVERS,
    HOST_SERVERS,
    ONE_GPU,
    SHARED_GPU,
    STAGED,
)

# One for each kind of exchange.
EXCHANGES = [ONE_GPU, COLLECTIVE, GPU_SERVERS, BESIDE_CPU]
LAYOUTS = [
    *EXCHANGES,
    COLLECTIVE_OF_FOUR,
    SHARED_GPU,
    STAGED,
    GPU_PROCESSES,
    HOST_SERVERS,
    ONE_GPU + cluster(server_worker_separate=True),
]
SGD = " updater { type: kSGD momentum: 0.9 weight_decay: 0.1 } "


class SynchronousTest(LayoutTest):
    def test_dropout_shuffling_cropping_and_batch_norm(self):
        self.assert_one_answer("", LAYOUTS)

    def test_whole_sets_whose_last_batch_leaves_workers_empty(self):
        self.assert_one_answer(
            "test_steps: -1 validate_steps: -1",
            [ONE_GPU, COLLECTIVE_OF_FOUR, GPU_SERVERS],
            steps=8,
        )

    def test_more_workers_than_a_batch_has_samples(self):
        self.edit_job("batchsize: 5", "batchsize: 1")
        self.edit_job("batchsize: 8", "batchsize: 3")
        self.assert_one_answer("", [COLLECTIVE_OF_FOUR, GPU_SERVERS], steps=8)
        self.edit_job("batchsize: 3", "batchsize: 1")
        layouts = [COLLECTIVE, GPU_SERVERS, BESIDE_CPU, GPU_PROCESSES]
        self.assert_one_answer(SGD, layouts, steps=4)

    def test_a_model_of_several_buckets(self):
        job = SGD + layers(dense("wide", "drop", 8000), 'name: "fc" srclayers: "wide"')
        self.assert_one_answer(job, [COLLECTIVE, STAGED, BESIDE_CPU], steps=3)

    def test_parameters_that_are_tied_scaled_or_out_of_reach(self):
        self.edit_job('name: "w1"', 'name: "w1" lr_scale: 3 wd_scale: 0')
        job = SGD + layers(
            dense("first", "drop", 64, 'param { name: "tied" }'),
            'name: "between" type: kSTanh srclayers: "first"',
            dense("second", "between", 64, 'param { share_from: "tied" }'),
            'name: "fc" srclayers: "second"',
            dense("aside", "drop", 700, 'param { name: "unreached" }'),
            'name: "guess" type: kAccuracy srclayers: ["aside", "data"]',
        )
        self.assert_one_answer(job, EXCHANGES, steps=6)

    def test_debug_reads_the_updated_weights(self):
        for layout in EXCHANGES:
            log = self.run_job(layout + "debug: true train_steps: 1")
            [logged] = re.findall(r"step 0  fc .* w2:(\S+)", log)
            weights = read_tensors(self.checkpoint(1))["w2"][1]
            self.assertAlmostEqual(float(logged), sum(map(abs, weights)) / 192, 6)

    def test_repeats_and_resumes_bit_for_bit(self):
        for layout in [*EXCHANGES, HOST_SERVERS]:
            with self.subTest(layout=layout):
                self.run_job(f"{layout} train_steps: 8")
                self.run_job(f"{layout} train_steps: 16", "-resume")
                self.run_job(layout, "-resume")
                self.assert_as_unbroken(STEPS, layout)

    def test_a_signal_saves_the_next_step(self):
        for layout in [*EXCHANGES, GPU_PROCESSES]:
            with self.subTest(layout=layout):
                self.stop(self.start_training(layout + ENDLESS)[0])
                [step] = self.saved_steps()
                job = f"{layout} checkpoint_freq: 0"
                self.run_job(f"{job} train_steps: {step + 2}", "-resume")
                self.assert_as_unbroken(step + 2, job)

    def test_resumes_on_the_cpu_or_any_other_layout(self):
        self.run_job("checkpoint_freq: 4" + workspace("one"))
        layouts = ["", ONE_GPU, COLLECTIVE, GPU_SERVERS, HOST_SERVERS, ""]
        for leg, layout in enumerate(layouts, start=1):
            job = f"{layout} checkpoint_freq: 4 train_steps: {4 * leg}"
            self.run_job(job, "-resume")
        self.assert_as_one_worker()

    def test_a_trained_model_is_tested_on_the_first_gpu(self):
        self.run_job("test_steps: -1")
        wanted = self.metrics()[-1]
        for layout, gpu in [(ONE_GPU, 2), (COLLECTIVE_OF_FOUR, 3)]:
            log = self.run_job(layout + "test_steps: -1", "-test")
            self.assertEqual(re.findall(r"start on GPU (\d)", log), [str(gpu)])
            found = re.search(r"Loss = (\S+), accuracy = (\S+)", log)
            self.assert_close(float(found[1]), wanted["loss"], log)
            self.assert_close(float(found[2]), wanted["accuracy"], log)
