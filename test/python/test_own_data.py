"""From arrays, tables and photos to predictions and exported models."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image
from safetensors.numpy import load_file

from singa.model import *

ROOT = Path(__file__).resolve().parents[2]
X = np.random.default_rng(0).normal(50, 10, size=(203, 3))
Y = X.argmax(axis=1)


def linear(outputs=-1, loss="categorical_crossentropy"):
    model = Sequential()
    model.add(Dense(outputs))
    model.compile(SGD(lr=0.2, momentum=0.5), loss=loss)
    return model


def test_the_example_in_the_manual(capsys):
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)[1], {})  # noqa: S102
    tested, predicted = capsys.readouterr().out.splitlines()
    pattern = r"\{500: \{'test_loss': .*, 'test_acc': (.*), 'test_auc': .*\}\}"
    assert float(re.fullmatch(pattern, tested)[1]) > 0.9
    assert predicted == "['same sign', 'opposite']"
    assert Path("signs.onnx").is_file()


def test_arrays_agree_with_numpy_and_onnxruntime():
    model = linear()
    # Neither array is laid out as a file would be.
    samples, labels = np.asfortranarray(X), np.repeat(Y, 2)[::2]
    results = model.fit(
        (samples, labels), nb_epoch=100, mean_value=50, std_value=10, validate_data=(X[:9], Y[:9])
    )
    assert results[90]["val_acc"] > 0.8

    model.export("model.safetensors")
    weights = load_file("model.safetensors")
    odds = np.exp((X - 50) / 10 @ weights["w1"].T + weights["b1"])
    expected = odds / odds.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-5)
    assert model.predict_classes(X) == expected.argmax(axis=1).tolist()
    loss, accuracy = -np.log(expected[range(len(Y)), Y]).mean(), np.mean(expected.argmax(1) == Y)
    tested = model.evaluate((X, Y))[100]
    assert [tested["test_loss"], tested["test_acc"]] == pytest.approx([loss, accuracy], abs=1e-5)

    model.export(Path("-a model.onnx"))
    session = onnxruntime.InferenceSession("-a model.onnx")
    (outputs,) = session.run(None, {session.get_inputs()[0].name: X.astype(np.float32)})
    np.testing.assert_allclose(outputs, expected, atol=1e-5)

    with pytest.raises(InputError, match="3"):
        model.predict(X[:, :2])
    with pytest.raises(InputError, match="finite|nan|NaN"):
        model.predict([[1, 2, np.nan]])


def test_another_script_needs_only_the_checkpoint():
    names = np.array(["=1+1", 'say "b", twice', "prediction"], dtype=object)[Y]
    model = linear()
    model.fit((X, names), nb_epoch=100, standardize=True)
    classes = model.predict_classes(X)
    assert np.mean(classes == names) > 0.9

    checkpoint = Path("workspace/my_model").rename("kept") / "checkpoint/step100.safetensors"
    assert linear().predict_classes(X, checkpoint) == classes
    accuracy = linear().evaluate((X, names), checkpoint_path=checkpoint)[100]["test_acc"]
    assert accuracy == pytest.approx(np.mean(classes == names), abs=1e-6)
    linear().export("model.onnx", checkpoint, data=X)
    assert onnxruntime.InferenceSession("model.onnx").get_inputs()[0].shape[1:] == [3]


def test_regression_gives_the_targets_units():
    targets = X @ [[2, 0], [-1, 0], [0, 100]] + 7
    model = linear(loss="mean_squared_error")
    model.fit((X, targets), nb_epoch=100, standardize=True)
    np.testing.assert_allclose(model.predict(X), targets, rtol=1e-4, atol=1e-3)
    with pytest.raises(ValueError, match="does not classify"):
        model.predict_classes(X)


@pytest.mark.parametrize("dtype", [bool, int, float])
def test_several_yes_or_no_labels(dtype):
    labels = (X[:, :2] > 50).astype(dtype)
    model = linear(loss="binary_crossentropy")
    model.fit((X, labels), nb_epoch=200, standardize=True, validate_data=(X, labels))
    accuracy = np.mean(((model.predict(X) > 0.5) == labels).all(axis=1))
    assert accuracy > 0.9
    tested = model.evaluate((X, labels), show_acc=True)[200]
    assert tested["test_acc"] == pytest.approx(accuracy, abs=1e-4)


def test_show_acc_with_one_logit():
    model = linear(loss="binary_crossentropy")
    model.fit((X, Y == 0), nb_epoch=100, standardize=True)
    accuracy = np.mean(model.predict_classes(X) == (Y == 0))
    tested = model.evaluate((X, Y == 0), show_acc=True)[100]
    assert tested["test_acc"] == pytest.approx(accuracy, abs=1e-6)


@pytest.mark.parametrize(
    "loss, labels, scores",
    [
        ("categorical_crossentropy", Y, "acc auc balanced_accuracy f1"),
        ("binary_crossentropy", np.where(Y, "b", 'a" 7'), "acc auc balanced_accuracy f1"),
        ("mean_squared_error", X[:, 0] ** 2, "mae r2"),
        ("mean_squared_error", np.sin(X[:, 0]) / 1e6, "mae r2"),
    ],
)
def test_a_later_test_gives_the_scores_of_one_in_training(loss, labels, scores):
    model = linear(loss=loss)
    model.fit((X, labels), nb_epoch=5, standardize=True, with_test=True)
    in_training, later = (model.evaluate((X, labels))[5] for _ in range(2))
    assert set(later) == {f"test_{name}" for name in ["loss", *scores.split()]}
    for name, value in later.items():
        rounding = {"rel": 5e-4} if name == "test_mae" else {"abs": 1e-4}
        assert value == pytest.approx(in_training[name], **rounding)


def test_a_table_needs_no_numpy():
    rows = "".join(f"{a};{b};{c};{'xyz'[label]}\n" for (a, b, c), label in zip(X, Y))
    for name in "train.csv", "test.csv":
        Path(name).write_text(f"a;b;c;kind\n{rows}")
    Path("new.csv").write_text("a,b,c\n90,40,40\n40,40,90\n")
    script = """import sys; sys.modules["numpy"] = None
from singa.model import *
model = Sequential()
model.add(Dense(-1))
model.compile(SGD(lr=0.2), loss="categorical_crossentropy")
results = model.fit("train.csv", nb_epoch=50, label_column="kind", standardize=True, validation_share=0.2)
found = model.predict("new.csv")
print(results[45]["val_acc"] > 0.8, model.evaluate("test.csv")[50]["test_acc"] > 0.8)
print(found.columns, found.classes, len(found.values[0]), found.files)"""
    path = f"import sys; sys.path.append({str(ROOT / 'tool/python')!r})\n"
    output = subprocess.check_output([sys.executable, "-Bc", path + script], text=True, timeout=300)
    assert output == "True True\n['x', 'y', 'z'] ['x', 'z'] 3 []\n"


def test_a_folder_of_photos():
    for colour in ("red", "blue"):
        Path("photos", colour).mkdir(parents=True)
        for size in (9, 20):
            Image.new("RGB", (size, size), colour).save(f"photos/{colour}/{size}.png")
    model = linear()
    model.fit("photos", nb_epoch=10, shape=(3, 4, 4), std_value=255)
    found = model.predict("photos")
    assert found.classes == [Path(file).parent.name for file in found.files]
    assert sorted(found.classes) == ["blue", "blue", "red", "red"]
    assert model.predict_classes("photos/red/9.png") == ["red"]
    blue = np.zeros((1, 3, 4, 4), np.float32) + np.float32([[[0]], [[0]], [[255]]])
    assert model.predict_classes(blue) == ["blue"]

    options = {"checkpoint_path": model.workspace / "checkpoint/step10.safetensors", "std_value": 255}
    assert linear().predict_classes("photos/red/9.png", **options) == ["red"]
    linear().export("model.onnx", data=blue, **options)
    [found] = onnxruntime.InferenceSession("model.onnx").run(None, {"input": blue})
    np.testing.assert_allclose(found, model.predict(blue), atol=1e-4)


def test_images_with_the_channels_last_are_refused():
    with pytest.raises(ValueError, match="channels last"):
        linear().fit((np.zeros((8, 6, 6, 3)), np.arange(8) % 2), nb_epoch=1)
