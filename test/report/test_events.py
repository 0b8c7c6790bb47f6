"""TensorBoard's own readers find in the event files what metrics.jsonl has."""

import logging
import signal
from collections import defaultdict

import numpy as np
from e2e.harness import FOREVER
from layouts.harness import (
    DOWNPOUR,
    TRAINED_AND_SAVED,
    TWO_PROCESSES,
    Follower,
    LayoutTest,
    cluster,
    layers,
)
from tensorboard.backend.event_processing import (
    event_multiplexer,
    plugin_event_multiplexer,
)
from tensorboard.util.tensor_util import make_ndarray

NO_METRICS = {"step", "phase", "group", "layers"}
logging.getLogger("tensorboard").setLevel(logging.ERROR)  # It warns of each purge.


def read_events(folder):
    """Steps and values by run and tag, as the dashboard's reader has them."""
    reader = plugin_event_multiplexer.EventMultiplexer(size_guidance={"tensors": 0})
    reader.AddRunsFromDirectory(str(folder)).Reload()
    return {
        (run, tag): [(e.step, make_ndarray(e.tensor_proto).item()) for e in events]
        for run, kinds in reader.Runs().items()
        for tag in kinds["tensors"]
        if (events := reader.Tensors(run, tag))
    }


def read_scalars(folder):
    """The same by the reader that scripts use, which purges by other rules."""
    reader = event_multiplexer.EventMultiplexer(size_guidance={"scalars": 0})
    reader.AddRunsFromDirectory(str(folder)).Reload()
    return {
        (run, tag): [(e.step, e.value) for e in events]
        for run, kinds in reader.Runs().items()
        for tag in kinds["scalars"]
        if (events := reader.Scalars(run, tag))
    }


class EventsTest(LayoutTest):
    def assert_events_are_the_metrics(self, workspace="ws"):
        wanted = defaultdict(list)
        for record in self.metrics(workspace):
            step, group = record["step"], record["group"]
            values = {k: v for k, v in record.items() if k not in NO_METRICS}
            for layer, metrics in record.get("layers", {}).items():
                values |= {f"layers/{layer}/{k}": v for k, v in metrics.items()}
            if record["phase"] == "train":
                rate = float(np.float32(0.01))
                values["learning_rate"] = rate * min((step + 1) / 8, 1)
            run = record["phase"] + (f"-group{group}" if group else "")
            for tag, value in values.items():
                wanted[run, tag].append((step, float(np.float32(value))))
        self.assertIn(("train", "loss"), wanted)
        for read in [read_events, read_scalars]:
            self.assertEqual(read(self.folder / workspace / "tensorboard"), wanted)

    def test_every_phase_layer_and_group(self):
        top = 'name: "top/2" type: kAccuracy srclayers: ["fc", "data"]'
        for layout in [layers(top), TWO_PROCESSES, DOWNPOUR]:
            with self.subTest(layout=layout):
                self.run_job(layout)
                self.assert_events_are_the_metrics()

    def test_events_are_written_as_they_happen_and_outlive_a_kill(self):
        job = "disp_freq: 50 test_freq: 200 validate_freq: 0"
        process, _ = self.start_training(
            f"{FOREVER} {job} checkpoint_freq: 1000000", until=TRAINED_AND_SAVED
        )
        process.kill()
        process.wait()
        events = read_events(self.workspace / "tensorboard")
        self.assertEqual(events["train", "loss"][0][0], 0)
        newest = max(self.workspace.glob("tensorboard/train/*"))
        newest.write_bytes(newest.read_bytes()[:-5])
        self.run_job(f"{job} train_steps: 101", "-resume")
        self.assert_events_are_the_metrics()

    def test_resuming_purges_the_abandoned_steps(self):
        for layout in ["", DOWNPOUR]:
            with self.subTest(layout=layout):
                self.run_job(layout)
                for step in [15, 20, 24]:
                    self.checkpoint(step).unlink()
                # No new event takes the place of the later ones.
                self.run_job("train_steps: 12 validate_freq: 0", "-resume")
                self.assert_events_are_the_metrics()
                self.assertEqual(self.metrics()[-1]["step"], 12)

    def test_a_restart_and_a_group_that_rejoins(self):
        # Either group may be far ahead, so each one's own line is awaited.
        both_groups = ["group 0, staleness", "group 1, staleness"]
        for layout, rejoins, reports in [
            (TWO_PROCESSES, False, ["Train @ step"]),
            (DOWNPOUR, False, both_groups),
            (cluster(nworker_groups=2), True, both_groups),  # Rank 1 has no server.
        ]:
            with self.subTest(layout=layout):
                job = f"{FOREVER} checkpoint_freq: 1000 disp_freq: 10 {layout}"
                follower = Follower(self, self.start_job(job))
                follower.until("Train @ step 50 ")
                follower.signal(1, signal.SIGKILL)
                follower.until("was killed")
                follower.until(r"proc #1 ")
                for report in reports:
                    follower.until(report)
                follower.process.terminate()
                log = follower.finish(128 + signal.SIGTERM)
                self.assertEqual("the other groups go on" in log, rejoins)
                self.assert_events_are_the_metrics()

    def test_extending_a_run_keeps_its_final_test(self):
        self.run_job("train_steps: 10")
        self.run_job("", "-resume")
        self.assertIn(10, self.reported_steps("test")[0])
        self.assert_events_are_the_metrics()

    def test_a_clock_that_went_back_does_not_change_the_order(self):
        self.run_job("train_steps: 13")
        self.checkpoint(13).unlink()
        for file in list(self.workspace.glob("tensorboard/*/*")):
            file.rename(file.with_name("events.out.tfevents.9000000000000000.singa"))
        self.run_job("", "-resume")
        self.assert_events_are_the_metrics()

    def test_a_fresh_run_sets_them_aside_with_the_page(self):
        self.run_job()
        page = (self.workspace / "report.html").read_bytes()
        self.run_job("train_steps: 7")
        self.assert_events_are_the_metrics()
        self.assert_events_are_the_metrics("ws/earlier/1")
        self.assertEqual((self.workspace / "earlier/1/report.html").read_bytes(), page)

    def test_events_that_cannot_be_written_cost_a_warning(self):
        self.workspace.mkdir()
        (self.workspace / "tensorboard").write_text("in the way")
        log = self.run_job()
        self.assertEqual(log.count("no more events for TensorBoard"), 1)
        self.assert_as_unbroken(24)
