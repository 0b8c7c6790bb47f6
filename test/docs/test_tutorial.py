"""Follows docs/tutorial.md with its own table and made-up photos: its job, commands and scripts."""

import csv
import json
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from e2e.harness import SINGA
from PIL import Image

PAGE = (Path(__file__).resolve().parents[2] / "docs/tutorial.md").read_text()


@pytest.fixture(autouse=True)
def in_a_users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def follow(name, *flags):
    """Runs the commands that use the job of this name, and returns what they say."""
    said = ""
    for command in map(shlex.split, "".join(blocks("sh")).splitlines()):
        if f"{name}.conf" in command:
            done = subprocess.run(
                [SINGA, *command[1:], *flags],
                capture_output=True,
                text=True,
                timeout=400,
                check=False,
            )
            assert done.returncode == 0, done.stderr
            assert "warning" not in done.stderr
            said += done.stderr
    assert "<svg" in Path("workspace", name, "report.html").read_text()
    return said


def rows_of(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def test_a_table():
    make_tables, use_onnx = blocks("python")
    subprocess.run([sys.executable, "-c", make_tables], timeout=300, check=True)
    said = follow("churn")
    assert textwrap.dedent(re.search(r"    churn.csv: .*?\n(?=\n)", PAGE, re.DOTALL)[0]) in said
    new, scores = rows_of("new.csv"), rows_of("scores.csv")
    assert [row["customer"] for row in scores] == [row["customer"] for row in new]
    assert sum(a["prediction"] == b["churned"] for a, b in zip(scores, new)) >= 92

    Path("new.csv").write_text("joined,plan,calls,bill\n2024-03-09,basic,7,61.2\n")
    predict = [SINGA, "-conf", "churn.conf", "-predict", "new.csv", "-output", "scores.csv"]
    subprocess.run(predict, timeout=300, check=True)
    (row,) = rows_of("scores.csv")
    assert row.pop("prediction") == "yes"
    printed = subprocess.check_output([sys.executable, "-c", use_onnx], timeout=300)
    assert json.loads(printed) == pytest.approx(list(map(float, row.values())), abs=1e-4)


def test_a_folder_of_photos():
    draws = np.random.default_rng(0)

    def save(path, colour, size):
        pixels = (colour + draws.uniform(0, 100, (*size, 3))).astype(np.uint8)
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path)
        return pixels

    fresh = []
    for animal, colour in (("cats", (150, 50, 0)), ("dogs", (0, 50, 150))):
        for number in range(10):
            save(f"photos/{animal}/IMG {number}.JPG", colour, (70 + number, 90))
        fresh.append(save(f"new-photos/one of the {animal}.png", colour, (64, 64)))
    Path("photos.conf").write_text(*blocks("protobuf"))
    follow("photos", "-override", "train_steps: 10")

    rows = rows_of("animals.csv")
    assert [(Path(row["file"]).stem, row["prediction"]) for row in rows] == [
        ("one of the cats", "cats"),
        ("one of the dogs", "dogs"),
    ]
    images = np.array(fresh, np.float32).transpose(0, 3, 1, 2)
    (probabilities,) = onnxruntime.InferenceSession("photos.onnx").run(None, {"input": images})
    assert probabilities[:, 0] == pytest.approx([float(row["cats"]) for row in rows], abs=1e-4)
