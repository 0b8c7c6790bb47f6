"""Every layout that one GPU allows. A packed folder runs this on real hardware."""

from layouts.asynchronous import AsynchronousTest
from layouts.harness import (
    BY_FEATURE,
    ENDLESS,
    HYBRID,
    STEPS,
    TWO_PROCESSES,
    TWO_WORKERS,
    cluster,
    workspace,
)
from models.harness import ModelTest
from models.nets import MACHINE, SEQUENCE
from models.nets import STEPS as MODEL_STEPS

ALONE = " gpu: 0 "
SHARED = ALONE + TWO_WORKERS
BESIDE_CPU = " gpu: [-1, 0] " + TWO_WORKERS
PROCESSES = ALONE + TWO_PROCESSES
HOGWILD = ALONE + cluster(nworker_groups=2, nworkers_per_procs=2)
DOWNPOUR = HOGWILD + cluster(share_memory=False)


class OneGpuTest(AsynchronousTest):
    def test_one_answer(self):
        self.assert_one_answer("", [ALONE, SHARED, BESIDE_CPU, PROCESSES])

    def test_one_answer_with_split_layers(self):
        self.assert_one_answer(BY_FEATURE, [SHARED])
        self.assert_one_answer(HYBRID, [BESIDE_CPU])

    def test_repeats_and_resumes_bit_for_bit(self):
        for precision in ("kFloat32", "kTF32", "kBFloat16"):
            with self.subTest(precision=precision):
                job = f"{ALONE} precision: {precision}"
                self.run_job(f"{job} train_steps: 8")
                self.run_job(job, "-resume")
                self.assert_as_unbroken(STEPS, job)

    def test_a_signal_saves_the_next_step(self):
        self.stop(self.start_training(ALONE + ENDLESS)[0])
        [step] = self.saved_steps()
        job = f"{ALONE} checkpoint_freq: 0"
        self.run_job(f"{job} train_steps: {step + 2}", "-resume")
        self.assert_as_unbroken(step + 2, job)

    def test_checkpoints_move_between_cpu_and_gpu(self):
        self.run_job("checkpoint_freq: 8" + workspace("one"))
        for leg, layout in enumerate(["", ALONE, ""], start=1):
            job = f"{layout} checkpoint_freq: 8 train_steps: {8 * leg}"
            self.run_job(job, "-resume")
        self.assert_as_one_worker()

    def test_hogwild(self):
        self.check_racing_groups_apply_no_batch_twice(HOGWILD)

    def test_downpour(self):
        self.check_every_batch_is_applied_once(DOWNPOUR)


class OneGpuModelTest(ModelTest):
    def test_sequences_give_one_answer(self):
        self.write_net(*SEQUENCE)
        self.assert_one_answer("", [ALONE, SHARED], MODEL_STEPS)

    def test_rbms_give_one_answer(self):
        self.write_net(*MACHINE)
        self.assert_one_answer("", [ALONE, SHARED], MODEL_STEPS)
