"""Sequences, RBMs and outputs on simulated GPUs."""

from gpus.harness import (
    BESIDE_CPU,
    COLLECTIVE,
    COLLECTIVE_OF_FOUR,
    GPU_SERVERS,
    ONE_GPU,
)
from layouts.harness import BY_FEATURE

from models.harness import ModelTest, layer, output
from models.nets import MACHINE, SEQUENCE, STEPS

LAYOUTS = [
    ONE_GPU,
    COLLECTIVE,
    COLLECTIVE_OF_FOUR + BY_FEATURE,
    GPU_SERVERS,
    BESIDE_CPU,
]


class GpuTest(ModelTest):
    def test_sequences_give_one_answer(self):
        self.write_net(*SEQUENCE)
        self.assert_one_answer("", LAYOUTS, STEPS)

    def test_rbms_give_one_answer(self):
        self.write_net(*MACHINE)
        self.assert_one_answer("", LAYOUTS, STEPS)

    def test_carried_state_resumes_bit_for_bit(self):
        self.write_net(*SEQUENCE)
        self.run_job(COLLECTIVE + "train_steps: 8")
        self.run_job(COLLECTIVE + f"train_steps: {STEPS}", "-resume")
        self.assert_as_unbroken(STEPS, COLLECTIVE)

    def test_outputs_and_generated_text_are_those_of_the_cpu(self):
        net, job = SEQUENCE
        net = net.replace("shift: [0, 1]", "") + layer("best", "kArgSort", "scores")
        self.write_net(net + output("kCSVOutput", "best", "best.csv"), job)

        def results(layout):
            self.run_job(layout)
            flags = ["-override", layout, "-generate", "20"]
            text = self.singa("-conf", "job.conf", *flags).stdout
            return text, (self.folder / "best.csv").read_text()

        self.assertEqual(results(COLLECTIVE), results(""))
