"""Follows docs/tutorial.md with made-up plants and photos: its job files, commands and script."""

import csv
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from e2e.harness import SINGA
from PIL import Image

PAGE = (Path(__file__).resolve().parents[2] / "docs/tutorial.md").read_text()
SPECIES = {"willow herb": (41.5, 6.1, 1.2), "clover": (18, 3.4, 2.9), "nettle": (96.2, 9.8, 5.5)}


@pytest.fixture(autouse=True)
def in_a_users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def follow(name, *flags, change=lambda job: job):
    """Saves the job of this name, and runs the commands that use it."""
    (job,) = (block for block in blocks("protobuf") if block.startswith(f'name: "{name}"'))
    Path(f"{name}.conf").write_text(change(job))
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
    assert "<svg" in Path("workspace", name, "report.html").read_text()


def rows_of(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def write_plants(path, copies, spread):
    draws = np.random.default_rng(0)
    with open(path, "w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["sample", "height", "leaf length", "leaf width", "species"])
        for number, (species, sizes) in enumerate([*SPECIES.items()] * copies):
            table.writerow([f"A-{number}", *draws.normal(1, spread, 3) * sizes, species])


def test_a_spreadsheet():
    write_plants("plants.csv", copies=50, spread=0.2)
    write_plants("new-plants.csv", copies=1, spread=0)
    follow("plants")
    rows = rows_of("species.csv")
    assert [row.pop("prediction") for row in rows] == list(SPECIES)
    (script,) = blocks("python")
    printed = subprocess.check_output([sys.executable, "-c", script], timeout=300)
    assert json.loads(printed) == pytest.approx(list(map(float, rows[0].values())), abs=1e-4)


def test_a_number_instead():
    def change(job):
        job = job.replace('"sample"', '["sample", "species"]').replace("Softmax", "Euclidean")
        return job.replace('column: "species"', 'column: "height" label_type: kRealValue')

    write_plants("plants.csv", copies=50, spread=0.02)
    write_plants("new-plants.csv", copies=1, spread=0)
    follow("plants", "-override", "train_steps: 300", change=change)
    heights = [float(row["height"]) for row in rows_of("species.csv")]
    assert heights == pytest.approx([sizes[0] for sizes in SPECIES.values()], rel=0.1)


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
    follow("photos", "-override", "train_steps: 10")

    rows = rows_of("animals.csv")
    assert [(Path(row["file"]).stem, row["prediction"]) for row in rows] == [
        ("one of the cats", "cats"),
        ("one of the dogs", "dogs"),
    ]
    images = np.array(fresh, np.float32).transpose(0, 3, 1, 2)
    (probabilities,) = onnxruntime.InferenceSession("photos.onnx").run(None, {"input": images})
    assert probabilities[:, 0] == pytest.approx([float(row["cats"]) for row in rows], abs=1e-4)
