"""Real-valued targets, losses and scores on simulated GPUs."""

from layouts.harness import BY_FEATURE
from scores.harness import ScoresTest
from tables.harness import REGRESSION, TableTest

from gpus.harness import COLLECTIVE, ONE_GPU


class GpuRegressionTest(TableTest):
    def test_one_answer(self):
        self.write("job.conf", REGRESSION)
        self.assert_one_answer("", [ONE_GPU, COLLECTIVE, COLLECTIVE + BY_FEATURE])


class GpuScoresTest(ScoresTest):
    def test_one_answer(self):
        self.assert_one_answer_in_each_task([ONE_GPU, COLLECTIVE])
