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
    frozen,
    has_ended,
    is_gone,
    start_impatient,
)


class SilenceTest(LayoutTest):
    def start(self, job, **options):
        self.timeout_s, started = start_impatient(
            lambda impatient: self.start_training(job + impatient, **options)
        )
        return started

    def check_a_frozen_rank_is_named(self, process, pids, rank):
        self.freeze_until_the_others_end(process, pids, rank)
        self.assertRegex(
            self.only_error(self.finish(process, 1)),
            rf"^ rank {rank} \(pid {pids[rank]}.* silent for {self.timeout_s} s.*timeout_s",
        )
        self.assertTrue(all(map(is_gone, pids.values())))

    def test_a_frozen_rank_0_is_named(self):
        self.check_a_frozen_rank_is_named(*self.start(DOWNPOUR + FOREVER), 0)

    def test_a_frozen_server_is_named(self):
        self.check_a_frozen_rank_is_named(*self.start(SEPARATE_SERVERS + FOREVER), 2)

    def test_a_job_that_is_suspended_as_a_whole_goes_on(self):
        process, pids = self.start(TWO_PROCESSES + ENDLESS)
        for pid in [process.pid, *pids.values()]:
            os.kill(pid, signal.SIGSTOP)
        time.sleep(self.timeout_s + 0.5)
        reached = self.reported_steps("train")[0][-1]
        for pid in [*pids.values(), process.pid]:
            os.kill(pid, signal.SIGCONT)
        self.wait_for(process, f"Train @ step {reached + 600} ")
        # The parent would give the second rank only the timeout to follow the first.
        with frozen(process.pid):
            os.kill(pids[0], signal.SIGTERM)
            self.wait_for(process, "Stopped by a signal")
            self.assertTrue(all(map(has_ended, pids.values())))
        self.finish(process, 128 + signal.SIGTERM)

    def test_a_long_test_does_not_hold_up_the_error(self):
        job = f"{TWO_PROCESSES} test_steps: 2000000000"
        self.check_a_frozen_rank_is_named(
            *self.start(job, until="Validation @ step"), 1
        )

    def test_a_long_step_does_not_hold_up_the_error(self):
        self.check_a_frozen_rank_is_named(*self.start_a_long_step(), 1)

    def start_a_long_step(self):
        # Its pooling makes 4 * 10^12 comparisons in plain loops, which outlasts any test.
        write_kvfile(self.folder / "train.bin", [(0, bytes(2048 * 2048))])
        self.edit_job("8 shape: [1, 8, 8]", "1 shape: [1, 2048, 2048]")
        self.edit_job("cropsize: 6 mirror: true", "")
        job = """test_freq: 0 validate_freq: 0 checkpoint_freq: 0 cpu_kernels: kReference
            neuralnet {
              layer { name: "slow" type: kPooling srclayers: "relu"
                pooling_conf { pool: MAX kernel: 1024 stride: 1 } }
              layer { name: "small" type: kPooling srclayers: "slow"
                pooling_conf { pool: MAX kernel: 1023 stride: 1 } }
              layer { name: "drop" srclayers: "small" } }"""
        return self.start(
            job + cluster(server_worker_separate=True), until="The workspace is"
        )

    def test_a_step_may_take_longer_than_the_timeout(self):
        process, _ = self.start_a_long_step()
        with self.assertRaises(subprocess.TimeoutExpired):
            process.wait(self.timeout_s + 3)
        process.kill()
        self.assertEqual(self.finish(process, -signal.SIGKILL), "")
