"""Local steps on GPUs."""

from layouts import test_local_steps
from layouts.harness import cluster

LOCAL = test_local_steps.LOCAL
WIDE = " gpu: [0, 1, 2, 3] " + LOCAL + cluster(nworkers_per_group=2)


class GpuLocalStepsTest(test_local_steps.LocalStepsChecks):
    def test_it_learns_on_every_layout(self):
        layouts = [" gpu: [0, -1] " + LOCAL, WIDE, WIDE + cluster(nworkers_per_procs=2)]
        self.on_each(self.check_it_learns, layouts)
