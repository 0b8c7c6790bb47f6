"""Jobs that change their size with their hosts."""

import re
import signal
import time

from e2e.formats import read_group_steps
from e2e.harness import FOREVER
from layouts.harness import Follower, cluster

from hosts.harness import NetworkTest

QUIET = " disp_freq: 10 validate_freq: 0 test_freq: 0 "
# A start-up that trips the timeout only costs a restart.
ELASTIC = cluster(elastic=True, timeout_s=4, max_restarts=20)


class ElasticTest(NetworkTest):
    def follow(self, job):
        arguments = self.run_arguments(job + QUIET + ELASTIC)
        return Follower(self, self.start_script(*arguments))

    def list_hosts(self, hosts):
        text = "".join(f"{host.address}\n" for host in hosts)
        (self.home / "conf/hostfile").write_text(text)

    def test_a_synchronous_job_goes_from_three_hosts_to_two_to_four(self):
        more = [self.make_host(number) for number in (4, 5)]
        # Small steps keep rounding from growing, however many the changes take.
        job = "checkpoint_freq: 20 keep_checkpoints: 2 updater { type: kSGD"
        job += " momentum: 0.9 learning_rate { type: kFixed base_lr: 1e-5 } }"
        layout = cluster(nworkers_per_group=3, nservers_per_group=3)
        follower = self.follow(job + layout + FOREVER)
        follower.until("checkpoint to .*step40")

        self.hosts[2].cut_off()
        changed = time.monotonic()
        follower.until("now has 2 processes")
        follower.until("Train @ step")
        print(f"\nShrinking took {time.monotonic() - changed:.2f} s from the cut")

        self.list_hosts([*self.hosts, *more])
        changed = time.monotonic()
        follower.until("now has 4 processes")
        saved = re.findall(r"checkpoint to .*step(\d+)", follower.log)[-1]
        follower.until(f"Resuming at step {saved}")
        follower.until("Train @ step")
        print(f"Growing took {time.monotonic() - changed:.2f} s")
        follower.process.terminate()
        log = follower.finish(128 + signal.SIGTERM)
        self.assertEqual(log.count("Stopped by a signal"), 1)
        self.assertEqual(log.count("Worker (group = 0, id = 0) stops"), 1)
        self.assertEqual(
            sorted(follower.addresses.values()),
            [host.address for host in (*self.hosts[:2], *more)],
        )

        steps = self.saved_steps()[-1]
        twin = f"{job} {QUIET} checkpoint_freq: 0 train_steps: {steps}"
        self.run_job(twin.replace("checkpoint_freq: 20", "") + cluster(workspace='"one"'))
        self.assert_records_close(self.metrics(), self.metrics("one"))
        self.assert_checkpoints_close(
            self.checkpoint(steps), self.checkpoint(steps, "one")
        )

    def test_a_job_that_has_just_grown_survives_its_first_host(self):
        self.list_hosts(self.hosts[:1])
        follower = self.follow(f"{FOREVER} checkpoint_freq: 0")
        follower.until("Train @ step 20")
        self.list_hosts(self.hosts[:2])
        resumed = follower.until("Resuming at step").partition("Resuming")[2]
        follower.until("keeps a second copy")
        self.hosts[0].cut_off()
        follower.until("now has 1 process, on 10.0.0.2")
        self.assertIn(resumed, follower.until("Resuming at step"))
        follower.process.terminate()
        follower.finish(128 + signal.SIGTERM)

    def test_a_job_whose_checkpoints_are_all_gone_does_not_start_afresh(self):
        (self.hosts[1].disk / "ws").write_text("not a folder, so it takes no copy")
        self.list_hosts(self.hosts[:2])
        follower = self.follow(cluster(nworkers_per_group=2) + FOREVER)
        follower.until("checkpoint to .*step10")
        self.hosts[0].cut_off()
        (self.hosts[1].disk / "ws").unlink()
        log = follower.finish(1)
        self.assertIn("no host that is left has a checkpoint", self.only_error(log))

    def test_an_asynchronous_job_takes_on_and_lets_go_of_groups(self):
        self.list_hosts(self.hosts[:2])
        job = cluster(nworker_groups=2) + " checkpoint_freq: 100 keep_checkpoints: 2 "
        follower = self.follow(job + FOREVER)
        follower.until("checkpoint to .*step200")
        first = follower.pids[0]

        self.list_hosts(self.hosts)
        line = follower.until("group 2, staleness")
        self.assertGreaterEqual(int(re.search(r"step (\d+)", line)[1]), 200)
        # With no other host left, checkpoints go on without a second copy.
        self.list_hosts(self.hosts[:1])
        follower.until("now has 1 process,")
        for _ in range(3):
            follower.until("checkpoint to")
        self.assertEqual(follower.pids[0], first)
        self.assertNotIn("Resuming", follower.log)
        follower.process.terminate()
        follower.finish(128 + signal.SIGTERM)

        # The job ends although two of its four groups never come.
        self.list_hosts(self.hosts[:2])
        steps = max(read_group_steps(self.checkpoint(self.saved_steps()[-1]))) + 50
        self.singa_run(f"{job} {ELASTIC} train_steps: {steps}", "-resume")
        self.assertEqual(read_group_steps(self.checkpoint(steps)), [steps] * 4)
