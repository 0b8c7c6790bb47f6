"""What report.html shows, on every layout and however a run ends."""

import csv
import json
import random
import re
import time

from e2e.formats import read_tensors, write_kvfile, write_tensors
from e2e.harness import limit_file_size
from gpus.harness import COLLECTIVE, ONE_GPU
from layouts.harness import (
    BY_FEATURE,
    DOWNPOUR,
    ENDLESS,
    HYBRID,
    SIX_WORKERS,
    TWO_PROCESSES,
    LayoutTest,
    dense,
    layers,
)

from report.page import Page

WHOLE_TEST = " test_steps: -1 "
LABEL_COUNTS = [8, 8, 7]  # Of the test set.
WAITING = "waiting for peers"
REFRESH_S = 10


def scoring_job(classes):
    """A net that learns nothing, and tests its input as scores."""
    return f"""train_steps: 1 test_freq: 1 test_after: 1 test_steps: -1
    updater {{ type: kSGD learning_rate {{ type: kFixed base_lr: 0 }} }}
    cluster {{ workspace: "ws" }} checkpoint_path: "identity"
    neuralnet {{
      layer {{ name: "data" type: kRecordInput store_conf {{
        backend: "kvfile" path: "scores.bin" batchsize: 7 shape: {classes} }} }}
      layer {{ {dense("fc", "data", classes, 'param { name: "w" }')} }}
      layer {{ name: "loss" type: kSoftmaxLoss srclayers: ["fc", "data"] }}
    }}"""


class PageTest(LayoutTest):
    def page(self):
        return Page(self.workspace)

    def assert_curves_are_the_metrics(self):
        charts = self.page().charts()
        for metric in ["loss", "accuracy"]:
            wanted = {}
            for r in self.metrics():
                series = r["phase"] + (f"-group{r['group']}" if r["group"] else "")
                wanted.setdefault(series, []).append((r["step"], r[metric]))
            self.assertEqual(charts[metric].keys(), wanted.keys())
            for series, points in wanted.items():
                for found, point in zip(charts[metric][series], points, strict=True):
                    # Coordinates have one decimal, on axes about 200 long.
                    self.assertAlmostEqual(found[0], point[0], delta=0.02)
                    self.assertAlmostEqual(found[1], point[1], delta=0.004)

    def assert_diagonal_is_the_accuracy(self):
        matrix = self.page().matrix()
        self.assertEqual([sum(row) for row in matrix], LABEL_COUNTS)
        right = sum(row[i] for i, row in enumerate(matrix))
        self.assertEqual(right / 23, self.metrics()[-1]["accuracy"])
        self.assertIn(f"{right} of 23", self.page().says("confusion"))
        return matrix

    def test_a_finished_run(self):
        log = self.run_job(WHOLE_TEST)
        self.assertIn("The report is ws/report.html", log)
        page = self.page()
        self.assertEqual(page.says("status").strip(), "Finished at step 24 of 24.")
        summary, last = page.summary(), self.metrics()[-1]
        self.assertEqual(summary["test accuracy"], f"{100 * last['accuracy']:.2f}%")
        self.assertEqual(summary["test loss"], f"{last['loss']:.4g}")
        self.assertEqual(summary["parameters"], str(36 + 8 + 195))
        self.assert_curves_are_the_metrics()
        self.assert_diagonal_is_the_accuracy()
        rates = page.charts()["learning rate"]["train"]
        for step, (_, rate) in enumerate(rates):
            self.assertAlmostEqual(rate, 0.01 * min((step + 1) / 8, 1), delta=1e-5)
        self.assertEqual(
            page.boxes()[2:4],
            [
                ["conv", "kConvolution", "8×4×4×4", "36 params"],
                ["norm", "kBatchNorm", "8×4×4×4", "8 params"],
            ],
        )
        times = page.layer_times()
        self.assertEqual(times["crop"], [True, False, False])
        self.assertEqual(times["conv"], [True, True, True])
        self.assertEqual(times["loss"], [True, True, False])
        uses = {row[0]: row[1] != "–" for row in page.rows("uses")[1:]}
        self.assertEqual([u for u, used in uses.items() if not used], [WAITING])

    def test_every_layout_counts_each_sample_once(self):
        self.run_job(WHOLE_TEST)
        alone = self.page().matrix()
        for layout in [
            TWO_PROCESSES,
            SIX_WORKERS,  # More than a test batch has samples.
            TWO_PROCESSES + BY_FEATURE,
            TWO_PROCESSES + HYBRID,
            ONE_GPU,
            COLLECTIVE,
        ]:
            with self.subTest(layout=layout):
                self.run_job(WHOLE_TEST + layout)
                self.assertEqual(self.assert_diagonal_is_the_accuracy(), alone)
                page = self.page()
                self.assertEqual(page.layer_times()["conv"][:2], [True, True])
                self.assertEqual("GPU" in page.says("time"), "gpu" in layout)
                waited = {row[0]: row[1] for row in page.rows("uses")}[WAITING]
                self.assertEqual(waited == "–", layout == ONE_GPU)

    def test_each_group_has_a_curve(self):
        self.run_job(WHOLE_TEST + DOWNPOUR)
        self.assert_curves_are_the_metrics()
        self.assert_diagonal_is_the_accuracy()
        self.assertEqual(len(self.page().charts()["staleness"]), 2)
        self.assertIn("Finished at step 24", self.page().says("status"))

    def test_a_resumed_run_shows_its_whole_history(self):
        self.run_job("train_steps: 13")
        self.checkpoint(13).unlink()
        self.run_job("", "-resume")
        self.assert_curves_are_the_metrics()
        self.assertIn("for 14 steps", self.page().says("uses"))

    def test_a_run_that_stops_early(self):
        log = self.run_job("validate_freq: 2 early_stopping { patience: 1 min_delta: 100 }")
        best = re.search(r"The best model is \S+ \((.*)\)", log)[1]
        self.assertEqual(
            self.page().says("best"),
            f"Early stopping ended the run. The model that is kept is that of {best}.",
        )

    def test_a_file_of_the_pages_name_is_moved_aside(self):
        self.workspace.mkdir()
        (self.workspace / "report.html").write_text("mine")
        self.run_job()
        self.assertEqual((self.workspace / "earlier/1/report.html").read_text(), "mine")

    def test_a_stopped_run(self):
        for layout in ["", TWO_PROCESSES]:
            job = f"{ENDLESS} disp_freq: 100 test_freq: 0 validate_freq: 500 {layout}"
            self.stop(self.start_training(job)[0])
            page, [step] = self.page(), self.saved_steps()
            self.assertIn(f"Stopped at step {step:,} of 2,000,", page.says("status"))
            self.assertIn("In the validation at step", page.says("confusion"))
            self.assertIn(f"for {step:,} step", page.says("uses"))

    def test_a_long_run_brings_the_page_up_to_date(self):
        # The job waits for the reader of its log, and so takes no CPU meanwhile.
        process, _ = self.start_training(f"{ENDLESS} disp_freq: 1")
        time.sleep(REFRESH_S)
        while not (self.workspace / "report.html").exists():
            self.assertTrue(process.stderr.readline())
        self.assertIn("Training at step", self.page().says("status"))
        self.assertIn("conv", self.page().layer_times())
        self.stop(process)

    def test_a_run_that_diverges_or_fails(self):
        steep = "updater { type: kSGD learning_rate { base_lr: 1e30 } }"
        for layout in ["", TWO_PROCESSES]:
            self.run_job(f"{steep} disp_freq: 1 checkpoint_freq: 0 {layout}", status=1)
            self.assertIn("Diverged at step", self.page().says("status"))
            self.assertIn("loss", self.page().charts())
        # The page and the model's values fit, but not the whole checkpoint.
        wide = layers('name: "conv" convolution_conf { num_filters: 500 }')
        self.run_job(wide, status=1, preexec_fn=limit_file_size(359_000))
        self.assertIn("Failed at step 0", self.page().says("status"))

    def test_a_page_that_cannot_be_written_costs_a_warning(self):
        (self.workspace / "report.html" / "in the way").mkdir(parents=True)
        log = self.run_job()
        self.assertEqual(log.count("the report is not up to date: cannot write"), 1)
        self.assert_as_unbroken(24)
        self.assertEqual(list(self.workspace.glob(".*")), [])

    def score(self, classes, pairs):
        """Tests samples that have these labels and best scores."""
        (self.folder / "job.conf").write_text(scoring_job(classes))
        identity = [float(i % (classes + 1) == 0) for i in range(classes**2)]
        write_tensors(self.folder / "identity", {"w": ([classes, classes], identity)})
        samples = [
            (label, bytes(i in best for i in range(classes))) for label, best in pairs
        ]
        write_kvfile(self.folder / "scores.bin", samples)
        self.use_copies_in_tests()
        self.run_job()
        self.assertEqual(read_tensors(self.checkpoint(1))["w"][1], identity)
        return self.page()

    def test_rows_are_labels_and_a_tie_goes_as_in_the_accuracy(self):
        page = self.score(3, [(0, [0]), (0, [1]), (0, [1]), (1, [1, 2]), (2, [0, 2])])
        self.assertEqual(
            page.rows("matrix"),
            [
                ["", "0", "1", "2", "recall"],
                ["0", "1", "2", "0", "33.3%"],
                ["1", "0", "0", "1", "0.0%"],
                ["2", "0", "0", "1", "100.0%"],
                ["precision", "100.0%", "0.0%", "50.0%", ""],
            ],
        )
        self.assertEqual(self.metrics()[-1]["accuracy"], 2 / 5)
        self.assertEqual(page.rows("mistakes")[1], ["0", "1", "2", "66.7%"])

    def test_of_many_classes_it_shows_those_confused_most(self):
        draws = random.Random(1)
        pairs = [(i, [i]) for i in range(300)] + [(207, [31])] * 9
        pairs += [(i, [(i + draws.randrange(1, 300)) % 300]) for i in range(100)]
        page = self.score(300, pairs)
        self.assertIn("300 of 409", page.says("confusion"))
        self.assertEqual(page.rows("mistakes")[1], ["207", "31", "9", "90.0%"])
        headings = page.rows("matrix")[0][1:-1]
        self.assertLessEqual(len(headings), 21)
        self.assertEqual(page.matrix()[headings.index("207")][headings.index("31")], 9)

    def test_a_net_without_classes_has_no_matrix(self):
        self.edit_job("kSoftmaxLoss", "kEuclideanLoss")
        self.run_job(layers('name: "fc" innerproduct_conf { num_output: 64 }'))
        self.assertIsNone(self.page().find("confusion"))
        self.assertEqual(list(self.page().charts()), ["loss", "learning rate"])

    def test_classes_have_their_names_as_text(self):
        names = ["<img src=x>", 'a "b" & c', "猫"]
        with (self.folder / "table.csv").open("w", newline="") as file:
            rows = [(name, i) for i, name in enumerate(names)] + [(names[2], 0)]
            csv.writer(file).writerows([("kind", "size"), *rows])
        job = scoring_job(3).replace('checkpoint_path: "identity"', "")
        (self.folder / "job.conf").write_text(job)
        self.edit_job("kRecordInput", "kCSVInput")
        self.edit_job('"kvfile" path: "scores.bin"', '"textfile" path: "table.csv"')
        self.edit_job("shape: 3", "")
        self.use_copies_in_tests()
        self.run_job()
        page = self.page()
        self.assertEqual(page.rows("matrix")[0][1:-1], names)
        self.assertEqual([row[0] for row in page.rows("matrix")[1:-1]], names)
        self.assertEqual([sum(row) for row in page.matrix()], [1, 1, 2])
        self.assertNotIn("<img", page.text)

    def test_a_branch_is_drawn_contiguously(self):
        more = [
            dense("a1", "drop", 3),
            dense("a2", "a1", 3),
            dense("b1", "drop", 3),
            dense("b2", "b1", 3),
            'name: "sum" type: kAdd srclayers: ["fc", "a2", "b2"]',
            'name: "loss" srclayers: ["sum", "data"]',
        ]
        self.run_job("train_steps: 1" + layers(*more))
        names = [box[0] for box in self.page().boxes()]
        self.assertEqual(names[6:], ["fc", "a1", "a2", "b1", "b2", "sum", "loss"])

    def test_names_stay_text(self):
        name = """</title></svg><script>alert("&amp;")</script><a href='x'>é"""
        quoted = json.dumps(name, ensure_ascii=False)
        second = f'name: {quoted} type: kSoftmaxLoss srclayers: ["fc", "data"]'
        self.run_job(f"name: {quoted} {layers(second)}")
        page = self.page()
        self.assertEqual(page.body.find(".//h1").text, name)
        self.assertEqual(page.boxes()[-1][0], name)
        self.assertIn(name, page.layer_times())
        self.assertIn(f"loss of {name}", page.charts())
        self.assertNotRegex(page.text, r"<(script|a|img|link)\b|url\(|://")
        self.assertEqual(page.text.partition("<body>")[0].count("</title>"), 1)
