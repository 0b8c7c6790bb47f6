"""Groups that train alone, and meet in outer steps."""

import math
import re
import signal

from e2e.formats import read_group_steps, read_tensors
from e2e.harness import FOREVER

from layouts import ledger
from layouts.asynchronous import AsynchronousTest
from layouts.harness import ENDLESS, HYBRID, PATIENT, Follower, cluster, frozen

LOCAL = cluster(nworker_groups=2, local_steps=20)
LAYOUTS = [
    LOCAL + cluster(transport="kTcp"),
    LOCAL + cluster(nworker_groups=4, nworkers_per_procs=4, local_steps=2),
    LOCAL + cluster(nservers_per_group=2, server_worker_separate=True),
    LOCAL + cluster(nworkers_per_group=2, nservers_per_group=3) + HYBRID,
]
QUIET = " test_freq: 0 validate_freq: 0 "


class LocalStepsChecks(AsynchronousTest):
    def check_it_learns(self, layout):
        job = f"{layout} train_steps: 200 test_freq: 200 test_steps: -1"
        self.assertNotIn("no effect", self.run_job(job))
        last = self.metrics()[-1]
        self.assertEqual((last["phase"], last["step"]), ("test", 200))
        self.assertLess(last["loss"], math.log(3) / 2)
        # The final model is the groups' common one, and the one that was tested.
        arrays = read_tensors(self.checkpoint(200))
        outer = [name for name in arrays if name.endswith(":outer")]
        self.assertTrue(outer)
        for name in outer:
            self.assertEqual(arrays[name], arrays[name.removesuffix(":outer")])
            self.assertTrue(any(arrays[name + "_h"][1]), name)
        again = re.search(r"Loss = (\S+),", self.run_job(job, "-test"))
        self.assertAlmostEqual(float(again[1]), last["loss"], delta=2e-6)


class LocalStepsTest(LocalStepsChecks):
    def test_it_learns_on_every_layout(self):
        self.on_each(self.check_it_learns, LAYOUTS)

    def test_the_model_has_the_work_of_every_group(self):
        ledger.write_job(self.folder)
        # Group 1 begins when group 0 has finished, so each round has one change.
        plain = cluster(outer_lr=1, outer_momentum=0)
        self.run_job(f"{LOCAL} {plain} warmup_steps: 30")
        self.assert_each_group_had_its_batches(2, 30)
        wanted = ledger.row_after(range(60))
        for row in self.ledger_rows(30):
            errors = [abs(a - b) for a, b in zip(row, wanted, strict=True)]
            self.assertLess(max(errors), max(wanted) / 127)

    def test_a_resumed_job_has_the_outer_state_of_its_checkpoint(self):
        # While group 0 is alone, its rounds depend on no other's pace.
        job = f"{LOCAL} {QUIET} warmup_steps: 2000000000 "
        process, _ = self.start_training(job + ENDLESS, until="Train @ step 60 ")
        self.stop(process)
        [step] = self.saved_steps()
        saved = read_tensors(self.checkpoint(step))
        # With no more rounds, the next checkpoint must hold the same.
        job += cluster(local_steps=2000000000)
        process, _ = self.start_training(job + ENDLESS, "-resume")
        self.stop(process)
        later = read_tensors(self.checkpoint(self.saved_steps()[-1]))
        outer = [name for name in saved if ":outer" in name]
        self.assertTrue(outer)
        for name in outer:
            self.assertEqual(later[name], saved[name])
            self.assertNotEqual(later[name], later[name.partition(":")[0]])
        # Any other layout takes the checkpoint too.
        steps = self.saved_steps()[-1] + 2
        self.assertNotIn("no place", self.run_job(f"train_steps: {steps}", "-resume"))

    def test_a_frozen_or_lost_group_holds_nobody_up(self):
        job = f"{LOCAL} {PATIENT} {QUIET} checkpoint_freq: 0 disp_freq: 12 "
        follower = Follower(self, self.start_job(job + FOREVER))
        follower.until("group 1, staleness")
        with frozen(follower.pids[1]):
            follower.catch_up()
            reached = self.reported_steps("train").get(0, [0])[-1]
            follower.until(rf"step {reached + 600} .*group 0,")
            follower.until(r"group 0, staleness .*\(max [1-9]")  # A round has ended.
        follower.signal(1, signal.SIGKILL)
        follower.until("the other groups go on")
        follower.until(r"Worker \(group = 1")
        follower.until("group 1, staleness")
        follower.process.terminate()
        self.assertNotIn("Resuming", follower.finish(128 + signal.SIGTERM))
        steps = max(read_group_steps(self.checkpoint(self.saved_steps()[-1]))) + 9
        self.run_job(f"{job} train_steps: {steps}", "-resume")
        self.assertEqual(read_group_steps(self.checkpoint(steps)), [steps] * 2)

    def test_what_cannot_go_with_it_is_refused(self):
        for field, value in [
            ("nserver_groups", 2),
            ("max_staleness", 1),
            ("bfloat16_wire", True),
        ]:
            log = self.run_job(LOCAL + cluster(**{field: value}), status=2)
            self.assertRegex(self.only_error(log), f"local_steps cannot .*{field}")
