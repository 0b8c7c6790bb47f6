"""Any mix of splits in any net gives one worker's result."""

import os

from layouts.harness import LayoutTest, cluster
from layouts.random_nets import RandomNet

NETS = int(os.environ.get("SINGA_RANDOM_NETS", "40"))


class RandomPartitionsTest(LayoutTest):
    def test_random_nets_on_two_to_five_workers(self):
        for seed in range(NETS):
            with self.subTest(seed=seed):
                net = RandomNet(seed)
                (self.folder / "job.conf").write_text(net.job())
                layout = cluster(
                    nworkers_per_group=net.workers,
                    nworkers_per_procs=1 if seed % 4 == 0 else net.workers,
                    nservers_per_group=1 + seed % 2,
                    nservers_per_procs=1 + seed % 2,
                )
                self.assert_one_answer("", [layout], steps=4)
