"""examples/rnnlm: its converter, and its model against one in float64."""

import math
import random
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

from e2e.formats import read_tensors, write_tensors
from e2e.harness import TIME_LIMIT_S
from layouts.harness import BY_FEATURE, TWO_PROCESSES, TWO_WORKERS, LayoutTest, layers

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/rnnlm"
# A word comes twice in a window, and a sentence is longer than one.
TEXT = "the cat saw the dog\nno\nthe dog ran to the old cat and sat\n"
WINDOW, WIDTH, RATE = 4, 3, 0.5
SHAPES = {"E": [12, WIDTH], "W": [WIDTH, WIDTH], "words": [12, WIDTH], "C": [4, WIDTH]}
JOB = """\
train_steps: 8 disp_freq: 1 validate_freq: 4 validate_steps: 2
updater { type: kSGD learning_rate { type: kFixed base_lr: 0.5 } }
cluster { workspace: "ws" }
neuralnet {
  layer { name: "data" user_type: "kData"
    [data_conf] { path: "train_data.bin" max_window: 4 } }
  layer { name: "embedding" user_type: "kEmbedding" srclayers: "data"
    [embedding_conf] { word_dim: 3 vocab_size: 12 } param { name: "E" } }
  layer { name: "hidden" user_type: "kHidden" srclayers: "embedding"
    param { name: "W" } }
  layer { name: "loss" user_type: "kLoss" srclayers: ["hidden", "data"]
    [loss_conf] { nclass: 4 vocab_size: 12 }
    param { name: "words" } param { name: "C" } }
}
"""


def read_records(path):
    """(spelling, index, class, start, end) for each word; all are below 128."""
    rest, parts = path.read_bytes(), []
    while rest:
        (length,) = struct.unpack_from("<Q", rest)
        parts.append(rest[8 : 8 + length])
        rest = rest[8 + length :]
    return [(value[2:-8].decode(), *value[-7::2]) for value in parts[1::2]]


def windows_of(records):
    """Each starts with the word before it."""
    window = [records[-1]]
    for record in records:
        window.append(record)
        if record[1] == 0 or len(window) > WINDOW:
            yield window
            window = [record]


def total_loss(params, window):
    def surprise(matrix, rows, right):
        logits = {
            row: sum(matrix[row * WIDTH + i] * state[i] for i in range(WIDTH))
            for row in rows
        }
        return math.log(sum(map(math.exp, logits.values()))) - logits[right]

    loss, state = 0, [0] * WIDTH
    for before, (_, word, group, start, end) in zip(window, window[1:]):  # noqa: RUF007
        sums = [
            params["E"][before[1] * WIDTH + j]
            + sum(state[i] * params["W"][i * WIDTH + j] for i in range(WIDTH))
            for j in range(WIDTH)
        ]
        state = [1 / (1 + math.exp(-value)) for value in sums]
        loss += surprise(params["C"], range(SHAPES["C"][0]), group)
        loss += surprise(params["words"], range(start, end), word)
    return loss


def descend(params, window):
    """By central differences, so that no backward formula is shared."""

    def moved(name, index, by):
        values = list(params[name])
        values[index] += by
        return total_loss(params | {name: values}, window)

    return {
        name: [
            value - RATE * (moved(name, i, 1e-5) - moved(name, i, -1e-5)) / 2e-5
            for i, value in enumerate(values)
        ]
        for name, values in params.items()
    }


class RnnlmTest(LayoutTest):
    def setUp(self):
        super().setUp()
        self.data = self.folder / "train_data.bin"
        (self.folder / "job.conf").write_text(JOB)
        self.convert(TEXT.encode())

    def convert(self, text, *flags, status=0):
        (self.folder / "text").write_bytes(text)
        command = [EXAMPLE / "create_data.py", "-train", "text", "-class_size", "3"]
        run = subprocess.run(
            [sys.executable, *command, *flags],
            cwd=self.folder,
            text=True,
            capture_output=True,
            timeout=TIME_LIMIT_S,
            check=False,
        )
        self.assertEqual(run.returncode, status, run.stderr)
        return run.stdout + run.stderr


class ConverterTest(RnnlmTest):
    def test_classes_are_ranges_of_words_by_frequency(self):
        records = read_records(self.data)
        self.assertEqual([r[0] for r in records], TEXT.replace("\n", " </s> ").split())
        words = sorted(set(records), key=lambda record: record[1])
        self.assertEqual([w[0] for w in words[:4]], ["</s>", "the", "cat", "dog"])
        self.assertEqual([w[1] for w in words], list(range(11)))
        classes = [(0, 0, 3)] * 3 + [(1, 3, 7)] * 4 + [(2, 7, 11)] * 4
        self.assertEqual([w[2:] for w in words], classes)

    def test_text_as_people_save_it(self):
        wanted = self.data.read_bytes()
        for text in [
            TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
            TEXT.replace("\n", "\r").encode(),
            TEXT.encode("utf-16"),
            TEXT.replace(" ", " \t").replace("\n", " \n\n ").encode(),
            TEXT.replace("\n", " </s>\n").encode(),
            TEXT.rstrip().encode(),
        ]:
            self.convert(text)
            self.assertEqual(self.data.read_bytes(), wanted, text)

    def test_held_out_texts_share_the_vocabulary(self):
        (self.folder / "held").write_text("the zebra sat\n")
        output = self.convert(TEXT.encode(), "-valid", "held", "-test", "held")
        self.assertIn("vocab_size: 11 nclass: 3", output)
        unigram = (18**3 / (4 * 1 * 3)) ** (1 / 3)
        self.assertIn(f"1 unknown ones left out, unigram ppl = {unigram:.1f}", output)
        known = {record[0]: record for record in read_records(self.data)}
        for name in ("valid_data.bin", "test_data.bin"):
            wanted = [known[word] for word in ("the", "sat", "</s>")]
            self.assertEqual(read_records(self.folder / name), wanted)

    def test_mistakes_leave_the_data_as_it_was(self):
        before = self.data.read_bytes()
        (self.folder / "other").write_text("THE CAT\n")
        for text, flags, says in [
            (b" \n", [], "text has no words"),
            (b"a\ncaf\xe9\n", [], "text:2: the byte 0xe9"),
            (b"a\0b", [], "NUL"),
            (b"a", ["-valid", "absent"], "cannot read absent"),
            (b"a", ["-test", "other"], "other has no word of text"),
            (b"a", ["-class_size", "0"], "write 1 or more"),
        ]:
            self.assertIn(says, self.convert(text, *flags, status=2))
            self.assertEqual(self.data.read_bytes(), before)


class ModelTest(RnnlmTest):
    def test_training_matches_float64(self):
        draws = random.Random(1)
        params = {
            name: [draws.uniform(-1, 1) for _ in range(math.prod(shape))]
            for name, shape in SHAPES.items()
        }
        start = {name: (SHAPES[name], values) for name, values in params.items()}
        write_tensors(self.folder / "start.safetensors", start)
        log = self.run_job('checkpoint_path: "start.safetensors"')
        self.assertRegex(log, r"Train @ step 1\b.* loss = [\d.]+, ppl = [\d.]+")

        windows = list(windows_of(read_records(self.data)))
        self.assertEqual([len(window) - 1 for window in windows], [4, 2, 2, 4, 4, 2])
        records = self.reports("train")[0]
        for record, window in zip(records, (2 * windows)[:8], strict=True):
            if record["step"] == 4:
                # The second validation reads the next two windows, word by word.
                loss = sum(total_loss(params, each) for each in windows[2:4]) / 6
                self.assert_close(self.reports("validation")[0][1]["loss"], loss, 4)
            loss = total_loss(params, window) / (len(window) - 1)
            self.assert_close(record["loss"], loss, record)
            self.assert_close(record["ppl"], math.exp(loss), record)
            params = descend(params, window)
        saved = read_tensors(self.checkpoint(8))
        for name, values in params.items():
            for found, wanted in zip(saved[name][1], values, strict=True):
                self.assert_close(found, wanted, name)

    def test_a_resumed_run_repeats(self):
        self.run_job("train_steps: 4")
        self.run_job("train_steps: 13", "-resume")
        self.assert_as_unbroken(13)

    def test_a_group_gives_the_same(self):
        self.assert_one_answer("", [TWO_WORKERS + BY_FEATURE, TWO_PROCESSES])

    def test_an_extension_is_not_its_built_in_namesake(self):
        self.run_job(layers('name: "embedding" [embedding_conf] { word_dim: 5 }'))
        self.assertEqual(read_tensors(self.checkpoint(8))["E"][0], [12, 5])

    def test_wrong_jobs(self):
        for old, new, says in [
            ("3 vocab_size: 12", "3 vocab_size: 10", "record 3: its class"),
            ("4 vocab_size: 12", "4 vocab_size: 10", "vocab_size is 10"),
            ("nclass: 4", "nclass: 2", "class index is 2, but nclass is 2"),
            ("nclass: 4", "", "[loss_conf].nclass is 0"),
            ("max_window: 4", "max_window: -1", "max_window is -1"),
            ("max_window: 4", 'backend: "lmdb"', 'backend is "lmdb"'),
            ('["hidden", "data"]', '["data", "hidden"]', "needs two sources"),
            ("train_data.bin", "absent", "cannot read absent"),
            ("train_data.bin", "text", "text, record 1: the file is cut off, or no"),
            ("train_data.bin", "train.bin", "record 1: it is no WordRecord"),
        ]:
            with self.subTest(new=new):
                (self.folder / "job.conf").write_text(JOB.replace(old, new))
                self.refuse("", says=["job.conf:", says])

    def test_damaged_data(self):
        whole = self.data.read_bytes()
        for content, says in [
            (b"", "is empty"),
            (whole[:-1], "record 18: the file is cut off"),
            (whole[:-7] + b"\5" + whole[-6:], "record 18: word 5 cannot be in class 0"),
            (whole[:-1] + b"\4", "record 18: its class has other words"),
        ]:
            self.data.write_bytes(content)
            self.refuse("", says=["train_data.bin", says])

    def test_the_example_learns(self):
        folder = self.folder / "examples/rnnlm"
        folder.mkdir(parents=True)
        for name in ("create_data.py", "make_bible_data.sh", "job.conf"):
            shutil.copy(EXAMPLE / name, folder)
        output = subprocess.check_output([folder / "make_bible_data.sh"], text=True)
        shutil.copy(EXAMPLE / "job.conf", self.folder)
        self.run_job('train_steps: 1500 cluster { workspace: "ws" }')
        unigram = float(re.search(r"test_data.*ppl = (\S+)", output)[1])
        self.assertLess(self.reports("test")[0][-1]["ppl"], unigram)
