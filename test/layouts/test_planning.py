"""What -check says of a split net, and what auto_partition chooses."""

import re
import subprocess

from e2e.harness import TIME_LIMIT_S

from layouts.harness import (
    BY_FEATURE,
    HYBRID,
    TWO_PROCESSES,
    LayoutTest,
    cluster,
    dense,
    layers,
    merge_clusters,
)


def automatic(*more_layers):
    """Adds two dense layers with many weights for their work."""
    return layers(
        dense("up", "drop", 2000),
        dense("across", "up", 2000),
        'name: "fc" srclayers: "across"',
        *more_layers,
        more="auto_partition: true",
    )


class PlanningTest(LayoutTest):
    def check(self, override, *flags):
        arguments = ["-override", merge_clusters(override), "-check", *flags]
        return self.singa("-conf", "job.conf", *arguments).stdout

    def splits(self, override, net="train"):
        table = self.check(override).partition(f"The {net} net")[2].partition("\n\n")[0]
        return dict(re.findall(r"^  (\w+) +k\w+ +(\w+)", table, re.MULTILINE))

    def figure(self, override, label):
        return float(re.search(rf"{label} per step: (\S+)", self.check(override))[1])

    def test_each_layers_split_is_shown_with_the_reason_for_another(self):
        text = self.check(BY_FEATURE + TWO_PROCESSES)
        self.assertRegex(text, r"conv +kConvolution +feature")
        self.assertRegex(text, r"loss +kSoftmaxLoss +batch .*it needs all features")
        self.assertRegex(text, r"w2 +\(3, 64\) +192 +in 2 pieces")
        self.assertRegex(text, r"Memory of worker 1: \S+ KiB")
        splits = self.splits(HYBRID + TWO_PROCESSES)
        self.assertEqual(
            [splits[name] for name in ("conv", "fc", "loss")],
            ["batch", "feature", "whole"],
        )

    def test_the_bytes_are_those_of_the_exchanges(self):
        # To and fro, each half of the dense layer's input, and worker 1's two
        # outputs. Then its four labels.
        values = 2 * (8 * 64 + 8 * 2) + 4
        job = HYBRID + TWO_PROCESSES
        self.assertIn(f"{4 * values / 1024:.1f} KiB for the values", self.check(job))
        exact = self.figure(job, "Sent")
        rounded = self.figure(job + cluster(bfloat16_wire=True), "Sent")
        self.assertEqual(rounded, (exact - 4 * 4) / 2 + 4 * 4)
        self.assertEqual(
            self.figure(
                job + cluster(nworkers_per_procs=2, nservers_per_procs=2), "Sent"
            ),
            0,
        )

    def test_a_layer_that_returns_no_gradient_adds_one_way(self):
        guess = layers(
            """name: "guess" type: kAccuracy srclayers: ["fc", "data"]
               partition_dim: -1"""
        )
        more = self.figure(guess + TWO_PROCESSES, "Sent")
        self.assertEqual(more - self.figure(TWO_PROCESSES, "Sent"), 4 * (4 * 3 + 4))

    def test_idle_workers_and_an_ignored_field_are_explained(self):
        job = layers(more="auto_partition: true partition_dim: 1")
        log = self.run_job(job + TWO_PROCESSES + cluster(link_gbps=1e-4), "-check")
        self.assertIn("fastest on 1 at link_gbps: 0.0001", log)
        self.assertIn("the net's partition_dim does nothing", log)

    def test_the_planner_keeps_large_dense_layers_off_a_slow_link(self):
        for net in ("train", "test"):
            splits = self.splits(automatic() + TWO_PROCESSES, net)
            self.assertEqual(splits["across"], "feature")

    def test_the_planner_splits_a_large_batch_on_a_fast_link(self):
        self.edit_job("batchsize: 8", "batchsize: 20000")
        splits = self.splits(automatic() + TWO_PROCESSES + cluster(link_gbps=100))
        self.assertEqual(splits["across"], "batch")

    def test_the_planner_leaves_what_is_written(self):
        job = automatic('name: "crop" partition_dim: -1').replace(
            'name: "across"', 'name: "across" partition_dim: 0'
        )
        splits = self.splits(job + TWO_PROCESSES)
        self.assertEqual((splits["crop"], splits["across"]), ("whole", "batch"))

    def test_the_choice_does_not_depend_on_the_threads(self):
        job = automatic() + TWO_PROCESSES
        self.assertEqual(
            self.splits(job + "threads: 1"), self.splits(job + "threads: 64")
        )

    def test_a_slower_link_or_worker_takes_longer(self):
        def time(**fields):
            return self.figure(HYBRID + TWO_PROCESSES + cluster(**fields), "time")

        self.assertGreater(time(link_gbps=0.01), time(link_gbps=1))
        self.assertGreater(time(worker_gflops=0.1), time(worker_gflops=100))
        self.refuse(cluster(link_gbps=0), "-check", says=["link_gbps"])

    def test_a_cluster_and_a_model_far_beyond_this_machine(self):
        self.edit_job("batchsize: 8", "batchsize: 8192")
        wide = [dense(f"wide{i + 1}", f"wide{i}", 40000) for i in range(400)]
        job = layers(
            dense("wide0", "drop", 40000),
            *wide,
            'name: "fc" srclayers: "wide400"',
            more="partition_dim: 1",
        )
        text = self.check(job + cluster(nworkers_per_group=16, nservers_per_group=16))
        self.assertRegex(text, r"Memory of worker 15: \S+ GiB")
        text = self.check(
            automatic() + cluster(nworkers_per_group=4096, nservers_per_group=4096)
        )
        self.assertIn("4096 processes", text)
        self.assertFalse(self.workspace.exists())

    def test_graphviz_draws_the_picture_and_names_stay_text(self):
        self.edit_job('"relu"', r'"a \" \\N &lt; <b>"')
        self.check(HYBRID + TWO_PROCESSES, "-graph", "net.dot")
        picture = subprocess.check_output(
            ["dot", "-Tsvg", self.folder / "net.dot"], text=True, timeout=TIME_LIMIT_S
        )
        self.assertEqual(picture.count(r"a &quot; \N &amp;lt; &lt;b&gt; (batch)"), 2)
        self.assertEqual(picture.count("loss (whole)"), 1)
        # Each half of the dense layer's input, its outputs, and the labels.
        self.assertEqual(picture.count("stroke-dasharray"), 4)

    def test_a_picture_needs_check_and_its_own_suffix(self):
        self.refuse("", "-graph", "net.dot", says=["-check"])
        self.refuse("", "-check", "-graph", "job.conf", says=[".dot", "dot -Tsvg"])
        self.refuse("", "-check", "-graph", "no/net.dot", says=['"no/net.dot"'])
