"""Layers that write files."""

from e2e.harness import limit_file_size
from layouts.harness import BY_FEATURE, DOWNPOUR, TWO_PROCESSES

from models.harness import (
    ModelTest,
    csv_input,
    dense,
    layer,
    output,
    text_input,
    text_loss,
    threads,
)
from models.oracle import text_batches
from models.stores import field, floats, read_kvfile

# A label, then three values.
ROWS = [[i % 3, i / 8, -i / 4, 0.5] for i in range(7)]
NET = (
    csv_input("data", 3, 3)
    + dense("scores", "data", 3)
    + layer("loss", "kSoftmaxLoss", "scores data")
)
LAYOUTS = ["", threads(2), threads(5) + BY_FEATURE, TWO_PROCESSES]


def as_lines(rows):
    return [",".join([str(row[0]), *(f"{x:f}" for x in row[1:])]) for row in rows]


def in_training(batches):
    return [
        ROWS[i % len(ROWS)]
        for batch in batches
        for i in range(3 * batch, 3 * batch + 3)
    ]


class OutputTest(ModelTest):
    def setUp(self):
        super().setUp()
        self.write_csv("data", ROWS)
        self.file = self.folder / "out"

    def lines(self):
        return self.file.read_text().splitlines()

    def numbers(self):
        return [[float(cell) for cell in line.split(",")] for line in self.lines()]

    def test_training_writes_each_batch_with_its_labels_on_any_layout(self):
        self.write_net(NET + output("kCSVOutput", "data", "out"))
        for layout in LAYOUTS:
            self.run_job(layout)
            self.assertEqual(self.lines(), as_lines(in_training(range(4))), layout)

    def test_only_the_first_group_writes(self):
        self.write_net(NET + output("kCSVOutput", "data", "out"))
        self.run_job(DOWNPOUR)
        self.assertEqual(self.lines(), as_lines(in_training([0, 2, 4, 6])))

    def test_a_whole_set_has_each_sample_once(self):
        self.write_net(
            NET + output("kRecordOutput", "data", "out", "include: kTest"),
            "test_freq: 4 test_steps: -1",
        )
        values = [field(2, row[0]) + field(4, floats(row[1:])) for row in ROWS]
        entries = [(b"%d" % i, value) for i, value in enumerate(values * 2)]
        for layout in LAYOUTS:
            self.run_job(layout)
            self.assertEqual(read_kvfile(self.file), entries, layout)
        self.run_job("", "-test")
        self.assertEqual(read_kvfile(self.file), entries[: len(ROWS)])

    def test_probabilities_have_no_labels_and_give_the_accuracy(self):
        self.write_net(
            NET + output("kCSVOutput", "loss", "out", "include: kTest"),
            "test_freq: 4 test_after: 4 test_steps: -1",
        )
        for layout in LAYOUTS:
            self.run_job(layout)
            rows = self.numbers()
            self.assert_all_close([sum(row) for row in rows], [1] * len(ROWS), layout)
            hits = sum(p[row[0]] == max(p) for p, row in zip(rows, ROWS, strict=True))
            self.assert_close(self.metrics()[-1]["accuracy"], hits / len(ROWS), layout)

    def test_a_ranking_puts_the_best_first_and_in_a_tie_the_larger_index(self):
        self.write_net(
            NET
            + layer("best", "kArgSort", "data", "argsort_conf { topk: 2 }")
            + output("kCSVOutput", "best", "out")
        )
        self.run_job("train_steps: 2")
        self.assertEqual(self.numbers(), [[2, 1]] + [[2, 0]] * 4 + [[0, 2]])

    def test_a_sequence_has_a_line_for_each_step(self):
        self.write_net(
            "unroll_len: 3"
            + text_input(2, 3)
            + layer("hot", "kOneHot", "data")
            + text_loss("hot")
            + output("kCSVOutput", "data", "out")
        )
        windows = [w for batch in text_batches(self.text, 2, 3)[:4] for w in batch]
        wanted = [[window[t + 1], window[t]] for window in windows for t in range(3)]
        for layout in ("", threads(3)):
            self.run_job(layout)
            self.assertEqual(self.numbers(), wanted)

    def test_resuming_goes_on_with_the_file_and_checking_leaves_it(self):
        self.write_net(NET + output("kCSVOutput", "data", "out"))
        self.run_job("train_steps: 2")
        self.run_job("", "-check")
        self.run_job(TWO_PROCESSES, "-resume")
        self.assertEqual(self.lines(), as_lines(in_training(range(4))))

    def test_a_full_disk_costs_no_training(self):
        self.write_net(NET + output("kCSVOutput", "data", "out"))
        job = "train_steps: 900 disp_freq: 0"
        for layout in ("", threads(2)):
            log = self.run_job(job + layout, status=1, preexec_fn=limit_file_size(8000))
            self.assertIn("out", self.only_error(log))
            [step] = self.saved_steps()
            self.assertEqual(
                self.lines()[: 3 * step - 3], as_lines(in_training(range(step - 1)))
            )
            self.run_job(job + layout, "-resume")
            self.assertEqual(self.lines()[-3:], as_lines(in_training([899])))
            self.assertEqual({len(row) for row in self.numbers()}, {4})
