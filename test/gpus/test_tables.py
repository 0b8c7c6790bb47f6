"""Real-valued targets on simulated GPUs."""

from layouts.harness import BY_FEATURE
from tables.harness import REGRESSION, TableTest

from gpus.harness import COLLECTIVE, ONE_GPU


class GpuRegressionTest(TableTest):
    def test_one_answer(self):
        self.write("job.conf", REGRESSION)
        self.assert_one_answer("", [ONE_GPU, COLLECTIVE, COLLECTIVE + BY_FEATURE])
