"""A user's types give the numbers of the built-in ones, on every layout."""

from e2e.formats import read_tensors
from gpus import harness as gpus
from layouts.harness import (
    BY_FEATURE,
    DOWNPOUR,
    HYBRID,
    SEPARATE_SERVERS,
    STEPS,
    TWO_PROCESSES,
    TWO_WORKERS,
    UNTRAINED_FIRST_TEST,
    cluster,
    layers,
    workspace,
)

from api.harness import ALL_BUT_ALGORITHM, LAYERS, PARTS, ApiTest

GROUPS = [TWO_WORKERS, TWO_PROCESSES, SEPARATE_SERVERS]
SPLITS = [
    TWO_WORKERS + BY_FEATURE,
    TWO_PROCESSES + HYBRID,
    TWO_WORKERS + layers(more="auto_partition: true"),
]
GPUS = [
    gpus.ONE_GPU,
    gpus.COLLECTIVE,
    gpus.COLLECTIVE + BY_FEATURE,
    gpus.GPU_SERVERS,
    gpus.BESIDE_CPU,
    gpus.GPU_PROCESSES,
]


class SameNumbersTest(ApiTest):
    def test_each_type_alone(self):
        for part in PARTS:
            self.assert_as_built_in([part], [""])

    def test_data_parallel_layers(self):
        self.assert_as_built_in(LAYERS, GROUPS + SPLITS + GPUS)

    def test_layers_that_say_nothing_of_splitting(self):
        self.assert_as_built_in(LAYERS, GROUPS + SPLITS + GPUS, splits=False)

    def test_updater_schedule_and_initialiser(self):
        parts = ["updater", "schedule", "init"]
        self.assert_as_built_in(parts, GROUPS + SPLITS + GPUS)

    def test_an_algorithm(self):
        self.assert_as_built_in(["algorithm"], GROUPS + SPLITS + GPUS)

    def test_all_together(self):
        self.assert_as_built_in(PARTS, ["", TWO_PROCESSES + HYBRID, gpus.COLLECTIVE])

    def test_two_groups_in_turn_are_one_worker(self):
        """With no staleness, and group 0 first, they take the batches in order."""
        # A rate follows the step, which two batches now share.
        job = "updater { learning_rate { type: kFixed warmup_steps: 0 } }"
        self.use()
        self.run_job(job + workspace("one"))
        job += f"warmup_steps: 1 train_steps: {STEPS // 2}" + cluster(max_staleness=0)
        for parts in ([*LAYERS, "updater"], [*LAYERS, "updater", "algorithm"]):
            for layout in (DOWNPOUR, DOWNPOUR + TWO_WORKERS + HYBRID):
                with self.subTest(parts=parts, layout=layout):
                    self.use(*parts)
                    self.run_job(job + layout)
                    self.assert_checkpoints_close(
                        self.checkpoint(STEPS // 2), self.checkpoint(STEPS, "one")
                    )

    def test_groups_learn(self):
        hogwild = cluster(nworker_groups=2, nworkers_per_procs=2)
        for parts in (ALL_BUT_ALGORITHM, PARTS):
            for layout in (DOWNPOUR, DOWNPOUR + TWO_WORKERS, hogwild):
                with self.subTest(parts=parts, layout=layout):
                    self.use(*parts)
                    self.run_job(layout + UNTRAINED_FIRST_TEST + "train_steps: 60")
                    tests = self.reports("test")[0]
                    self.assertLess(tests[-1]["loss"], tests[0]["loss"] / 2)
                    self.assertEqual(self.reported_steps("train").keys(), {0, 1})

    def test_a_saved_model_is_tested(self):
        self.use(*PARTS)
        self.run_job()
        loss = self.reports("test")[0][-1]["loss"]
        self.assertIn(f"loss = {loss:f}, accuracy = ", self.run_job("", "-test"))


class TwoPassesTest(ApiTest):
    def test_one_step_is_two_of_descent(self):
        self.use("algorithm")
        self.edit_job("type: kAdam", "type: kSGD")
        self.edit_job("weight_decay: 0.01 clip_low: -0.05 clip_high: 0.04", "")
        self.edit_job("batchsize: 7", "batchsize: 37")  # All samples.
        self.edit_job("lr_scale", "wd_scale")
        fixed = "updater { learning_rate { type: kFixed warmup_steps: 0 } }"
        self.run_job(fixed + workspace("one") + "disp_freq: 1")
        wanted = read_tensors(self.checkpoint(STEPS, "one"))
        losses = [record["loss"] for record in self.reports("train", "one")[0]]

        self.edit_job('"plain"', '"two passes" [api.stride]: 0.02')
        for layout in ("", TWO_WORKERS, TWO_PROCESSES, gpus.ONE_GPU, gpus.COLLECTIVE):
            with self.subTest(layout=layout):
                self.run_job(f"{fixed} {layout} train_steps: {STEPS // 2} disp_freq: 1")
                found = read_tensors(self.checkpoint(STEPS // 2))
                for name, (_, values) in wanted.items():
                    for a, b in zip(found[name][1], values, strict=True):
                        self.assert_close(a, b, name)
                records = self.reports("train")[0]
                for record, loss in zip(records, losses[::2], strict=True):
                    self.assert_close(record["loss"], loss, record)


class ResumeTest(ApiTest):
    def test_a_run_repeats_bit_for_bit(self):
        for parts, layout in [
            (PARTS, ""),
            (PARTS, gpus.ONE_GPU),
            (ALL_BUT_ALGORITHM, TWO_PROCESSES + HYBRID),
        ]:
            with self.subTest(layout=layout):
                self.use(*parts)
                self.run_job(layout + "train_steps: 8")
                self.run_job(layout, "-resume")
                self.assert_as_unbroken(STEPS, layout)

    def test_another_updater_is_refused(self):
        self.use("updater")
        self.run_job("train_steps: 10")
        twin = 'updater { user_type: "twin" }'
        self.refuse(twin, "-resume", says=['"adam"', '"twin"'])
        self.use()
        self.refuse("", "-resume", says=['"adam"', "kAdam"])
