"""GPUs that are absent, too small or broken, and jobs that diverge on them."""

from e2e.harness import FOREVER
from layouts.harness import (
    ENDLESS,
    PATIENT,
    SHORT_TIMEOUT_S,
    STEPS,
    LayoutTest,
    cluster,
    dense,
    layers,
)

from gpus.harness import (
    BESIDE_CPU,
    COLLECTIVE,
    GPU_PROCESSES,
    GPU_SERVERS,
    ONE_GPU,
    simulating,
)

QUIET = " disp_freq: 0 test_freq: 0 validate_freq: 0 "


def ruinous_update(at):
    return f""" updater {{ type: kSGD learning_rate {{
        fixedstep_conf {{ step: [0, {at}] step_lr: [0.01, 1e30] }} }} }} """


class RefusalTest(LayoutTest):
    def test_a_gpu_that_is_absent(self):
        says = ["gpu: 4 asks", "3 (simulated on the CPU)", "-override 'gpu: -1'"]
        for flags in ([], ["-check"], ["-test"]):
            self.refuse("gpu: 4", *flags, says=says)
        for layout in (COLLECTIVE, GPU_PROCESSES):
            self.refuse(layout.replace("[0, 1]", "[0, 4]"), says=says)

    def test_a_precision_that_the_gpu_lacks(self):
        for layout in (ONE_GPU, GPU_PROCESSES):
            self.refuse(layout + "precision: kTF32", says=["but kFloat32"])

    def test_peer_copies_without_peer_access(self):
        self.refuse(
            GPU_SERVERS + cluster(gpu_copy="kPeer"),
            says=["gpu_copy is kPeer", "GPUs 0 and 1 have no peer access"],
            env=simulating(peer_access=0),
        )

    def test_a_job_that_does_not_fit_names_its_largest_layer(self):
        job = layers(dense("wide", "drop", 8192), 'name: "fc" srclayers: "wide"')
        says = ["memory on GPU", "only 1.0 MiB", 'of 2.0 MiB, is in layer "wide"']
        for layout in (ONE_GPU, COLLECTIVE, GPU_SERVERS, BESIDE_CPU, GPU_PROCESSES):
            for flags in ([], ["-check"]):
                self.refuse(
                    job + layout, *flags, says=says, env=simulating(memory=1 << 20)
                )


class FailureTest(LayoutTest):
    def error_of(self, job, **settings):
        return self.only_error(self.run_job(job, status=1, env=simulating(**settings)))

    def test_memory_that_is_refused_after_all_changes_no_file(self):
        self.run_job("train_steps: 1")
        before = self.snapshot()
        # Two allocations are for the parameters, and the third for the layers.
        self.assertRegex(
            self.error_of(ONE_GPU, bad_gpu=2, refused_allocation=3),
            r'GPU 2 .* no room for [\d.]+ KiB.*largest tensor, of .* in layer "\w+"',
        )
        for layout in (COLLECTIVE, GPU_SERVERS, GPU_PROCESSES):
            for turn in (1, 4, 9):
                error = self.error_of(layout, bad_gpu=1, refused_allocation=turn)
                self.assertRegex(error, "GPU 1 .* no room")
        self.assertEqual(self.snapshot(), before)

    def test_a_failing_kernel_names_its_layer_and_sizes(self):
        # In validation, which comes first, and in training.
        for job, batches in (ONE_GPU, 2), (ONE_GPU + QUIET, 1):
            self.assertRegex(
                self.error_of(job, bad_gpu=2, failing_kernel=batches),
                r'layer "data", in the making of a batch .*64.*: a kernel failed',
            )
            self.assertRegex(
                self.error_of(job, bad_gpu=2, failing_kernel=batches + 1),
                r'layer "crop" \(kImagePreprocess, output .*6.*6.*: a kernel failed',
            )

    def test_a_broken_gpu_ends_the_job_at_once(self):
        for layout in (COLLECTIVE, GPU_SERVERS, BESIDE_CPU, GPU_PROCESSES):
            # In the first step, and later, when the host has run ahead.
            for kernel in (8, 200, 210):
                with self.subTest(layout=layout, kernel=kernel):
                    job = layout + PATIENT + ENDLESS + QUIET
                    error = self.error_of(job, bad_gpu=1, failing_kernel=kernel)
                    self.assertIn("a kernel failed on GPU 1", error)
                    self.assertEqual(self.saved_steps(), [])

    def test_a_broken_gpu_frees_a_worker_that_waits_to_upload(self):
        # The steps are slow, so that the hosts are as far ahead as they can be.
        job = layers(dense("wide", "drop", 8000), 'name: "fc" srclayers: "wide"')
        job += COLLECTIVE + PATIENT + ENDLESS + QUIET
        error = self.error_of(job, bad_gpu=1, failing_kernel=400)
        self.assertIn("a kernel failed on GPU 1", error)

    def test_a_job_resumes_after_its_gpu_broke(self):
        for layout, gpu in [(ONE_GPU, 2), (COLLECTIVE, 1), (GPU_SERVERS, 0)]:
            with self.subTest(layout=layout):
                self.error_of(layout + PATIENT, bad_gpu=gpu, failing_kernel=500)
                self.assertGreaterEqual(self.saved_steps()[-1], 5)
                self.run_job(layout, "-resume")
                self.assert_as_unbroken(STEPS, layout)

    def test_a_sum_that_hangs_ends_the_job(self):
        job = COLLECTIVE + FOREVER + cluster(timeout_s=SHORT_TIMEOUT_S)
        error = self.error_of(job, bad_gpu=1, hanging_sum=4 * 7)  # Four a step.
        self.assertIn(f"no progress in {SHORT_TIMEOUT_S} s", error)
        self.assertEqual(self.saved_steps(), [0, 5])


class DivergenceTest(LayoutTest):
    def diverge_after(self, step, job):
        return self.only_error(self.run_job(job + ruinous_update(at=step), status=1))

    def setUp(self):
        super().setUp()
        self.edit_job("kBatchNorm", "kReLU")
        self.edit_job("type: kFixed base_lr: 0.01 warmup_steps: 8", "type: kFixedStep")

    def test_divergence_is_found_before_the_next_checkpoint(self):
        for layout in (ONE_GPU, COLLECTIVE, GPU_SERVERS, BESIDE_CPU):
            error = self.diverge_after(12, layout + QUIET)
            self.assertRegex(error, r"before step 1[34]: .*base_lr.*step10.safetensors")
            self.assertEqual(self.saved_steps(), [0, 5, 10])

    def test_divergence_is_found_when_the_loss_is_due_or_at_the_end(self):
        for job, step in [("disp_freq: 9", 18), ("disp_freq: 0", STEPS - 1)]:
            job += ONE_GPU + "checkpoint_freq: 0 test_freq: 0 validate_freq: 0 "
            self.assertIn(f"at or before step {step}:", self.diverge_after(12, job))
            self.assertEqual(self.saved_steps(), [])

    def test_a_checkpoint_whose_first_loss_is_not_finite_is_set_aside(self):
        for layout in ("", ONE_GPU, COLLECTIVE):
            error = self.diverge_after(9, layout + QUIET)
            self.assertRegex(error, r"step 10: .*last good .*step5.safetensors")
            self.assertEqual(self.saved_steps(), [0, 5])

    def test_a_diverged_checkpoint_that_the_job_resumed_from_is_set_aside(self):
        job = f"{ONE_GPU} {QUIET} {ruinous_update(at=7)}"
        self.run_job(job + "train_steps: 8")
        error = self.only_error(self.run_job(job, "-resume", status=1))
        self.assertRegex(error, r"step 8: .*last good .*step5.safetensors")
