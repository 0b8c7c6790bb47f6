"""What cluster.timeout_s takes for a dead rank, and what it does not."""

import os
import signal
import subprocess
import time

from e2e.formats import write_kvfile
from e2e.harness import FOREVER

from layouts.harness import (
    DOWNPOUR,
    ENDLESS,
    SEPARATE_SERVERS,
    TWO_PROCESSES,
    LayoutTest,
    cluster,
    is_gone,
)

# Long enough for a process to be scheduled on a busy machine.
TIMEOUT_S = 2
IMPATIENT = cluster(timeout_s=TIMEOUT_S, max_restarts=0)


class SilenceTest(LayoutTest):
    def check_a_frozen_rank_is_named(self, layout, rank):
        process, pids = self.start_training(layout + IMPATIENT + FOREVER)
        os.kill(pids[rank], signal.SIGSTOP)
        self.assertRegex(
            self.only_error(self.finish(process, 1)),
            rf"^ rank {rank} \(pid {pids[rank]}.* silent for {TIMEOUT_S} s.*timeout_s",
        )
        self.assertTrue(all(map(is_gone, pids.values())))

    def test_a_frozen_rank_0_is_named(self):
        self.check_a_frozen_rank_is_named(DOWNPOUR, 0)

    def test_a_frozen_server_is_named(self):
        self.check_a_frozen_rank_is_named(SEPARATE_SERVERS, 2)

    def test_a_job_that_is_suspended_as_a_whole_goes_on(self):
        process, pids = self.start_training(TWO_PROCESSES + IMPATIENT + ENDLESS)
        for pid in [process.pid, *pids.values()]:
            os.kill(pid, signal.SIGSTOP)
        time.sleep(TIMEOUT_S + 0.5)
        reached = self.reported_steps("train")[0][-1]
        for pid in [*pids.values(), process.pid]:
            os.kill(pid, signal.SIGCONT)
        self.wait_for(process, f"Train @ step {reached + 600} ")
        self.stop(process)

    def test_a_long_test_does_not_hold_up_the_error(self):
        job = f"{TWO_PROCESSES} {IMPATIENT} test_steps: 2000000000"
        process, pids = self.start_training(job, until="Validation @ step")
        os.kill(pids[1], signal.SIGSTOP)
        self.assertRegex(self.only_error(self.finish(process, 1)), "rank 1 .* silent")

    def test_a_long_step_does_not_hold_up_the_error(self):
        process, pids = self.start_a_long_step()
        os.kill(pids[1], signal.SIGSTOP)
        self.assertRegex(self.only_error(self.finish(process, 1)), "rank 1 .* silent")

    def start_a_long_step(self):
        # Its pooling makes 3 * 10^11 comparisons, in plain loops.
        write_kvfile(self.folder / "train.bin", [(0, bytes(512 * 512))])
        self.edit_job("8 shape: [1, 8, 8]", "16 shape: [1, 512, 512]")
        self.edit_job("cropsize: 6 mirror: true", "")
        job = """test_freq: 0 validate_freq: 0 checkpoint_freq: 0 cpu_kernels: kReference
            neuralnet {
              layer { name: "slow" type: kPooling srclayers: "relu"
                pooling_conf { pool: MAX kernel: 256 stride: 1 } }
              layer { name: "drop" srclayers: "slow" } }"""
        return self.start_training(
            job + IMPATIENT + cluster(server_worker_separate=True),
            until="The workspace is",
        )

    def test_a_step_may_take_longer_than_the_timeout(self):
        process, _ = self.start_a_long_step()
        with self.assertRaises(subprocess.TimeoutExpired):
            process.wait(TIMEOUT_S + 3)
        process.kill()
        self.assertEqual(self.finish(process, -signal.SIGKILL), "")
