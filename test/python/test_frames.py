"""DataFrames, epochs and classes_."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from singa.model import *

ROWS = 240
DRAWS = np.random.default_rng(0)
YES = DRAWS.random(ROWS) < 0.5
NOISE = DRAWS.normal(size=ROWS)
NUMBERS = pd.DataFrame(DRAWS.normal(size=(ROWS, 3)), columns=["a", "b", "c"])
LARGEST = NUMBERS.idxmax(axis=1)


def linear(outputs=-1, loss="categorical_crossentropy", activation=None):
    model = Sequential()
    model.add(Dense(outputs, activation=activation))
    model.compile(Adam(lr=0.05), loss=loss)
    return model


def trained(samples, labels, outputs=-1, **options):
    model = linear(outputs, **options)
    model.fit((samples, labels), epochs=15, standardize=True)
    return model


def either(yes, no, dtype=None):
    return pd.Series([yes if each else no for each in YES], dtype=dtype)


NOON = pd.Timestamp("2024-03-01 12:00")
TELLING_COLUMNS = {
    "float32": either(1.25, 1.5, "float32"),
    "large numbers": either(1_700_000_001, 1_700_000_002),
    "categories": either("a", "b", "category"),
    "strings": either('say "a",\r\ntwice', "b", "string"),
    "objects": either("a", 7, object),
    "strings of digits": either("007", "7"),
    "booleans": either(True, False),
    "times": either(NOON, NOON + pd.Timedelta("1h")),
    "time zones": either(NOON.tz_localize("Asia/Tokyo"), NOON.tz_localize("UTC"), object),
    "dates": either(NOON.date(), NOON.date().replace(day=2)),
    "periods": either("2024-01", "2024-02", "period[M]"),
    "durations": either(pd.Timedelta("1s"), pd.Timedelta("2s")),
    "gaps in floats": either(np.nan, 1.0),
    "gaps in integers": either(None, 1, "Int64"),
    "gaps in booleans": either(None, True, "boolean"),
    "gaps in strings": either(None, "a"),
    "gaps in categories": either(None, 3, "category"),
    "gaps in times": either(pd.NaT, NOON),
}


@pytest.mark.parametrize("kind", TELLING_COLUMNS)
def test_a_column_of_any_type_is_learnt(kind):
    frame = pd.DataFrame({"x": TELLING_COLUMNS[kind]})
    model = trained(frame.assign(noise=NOISE), YES)
    assert model.predict_classes(frame.assign(noise=0)) == YES.tolist()


def test_columns_go_by_name():
    model = trained(NUMBERS, LARGEST)
    expected = model.predict(NUMBERS)
    assert np.mean(np.array(model.classes_)[expected.argmax(axis=1)] == LARGEST) > 0.9
    other = NUMBERS[["c", "b", "a"]].assign(more="text", id=range(ROWS)).set_axis(-NOISE)
    np.testing.assert_array_equal(model.predict(other), expected)
    np.testing.assert_allclose(model.predict(NUMBERS.to_numpy()), expected, atol=1e-6)
    assert model.evaluate((other, LARGEST.to_numpy())) == model.evaluate((NUMBERS, LARGEST))

    (checkpoint,) = model.workspace.glob("checkpoint/*.safetensors")
    np.testing.assert_array_equal(linear().predict(other, checkpoint), expected)
    for wrong in (NUMBERS.drop(columns="b"), NUMBERS.rename(columns={"b": "bb"})):
        with pytest.raises(InputError, match='no column "b"'):
            model.predict(wrong)
        with pytest.raises(InputError, match='no column "b"'):
            model.evaluate((wrong, LARGEST))


def test_numbered_columns_go_by_name_too():
    frame = pd.DataFrame(NUMBERS.to_numpy())
    model = trained(frame, LARGEST)
    np.testing.assert_array_equal(model.predict(frame.iloc[:, ::-1]), model.predict(frame))


def test_a_model_of_arrays_takes_a_frame_by_place():
    model = trained(NUMBERS.to_numpy(), LARGEST)
    np.testing.assert_array_equal(model.predict(NUMBERS), model.predict(NUMBERS.to_numpy()))
    assert model.classes_ == ["a", "b", "c"]


def test_numbered_categories_are_no_quantity():
    codes = pd.Series(DRAWS.integers(1, 4, ROWS))
    model = trained(pd.DataFrame({"the\ncode": codes.astype("category"), "x": NOISE}), codes == 2)
    new = pd.DataFrame({"the\ncode": [1.0, 2.0, 3.0, np.nan, 99.0], "x": 0})
    classes = model.predict_classes(new)
    assert (classes[:3], len(classes)) == ([False, True, False], 5)


def test_a_time_is_the_same_in_every_zone():
    times = TELLING_COLUMNS["times"].dt.tz_localize("Europe/Paris")
    model = trained(pd.DataFrame({"at": times, "x": NOISE}), YES)
    moved = pd.DataFrame({"at": times.dt.tz_convert("America/Lima"), "x": NOISE})
    assert model.predict_classes(moved) == YES.tolist()


def test_a_row_of_gaps_is_predicted():
    model = trained(NUMBERS[["a"]], NUMBERS.a > 0)
    assert model.predict(pd.DataFrame({"a": [1, None, 2, None]})).shape == (4, 2)
    model = trained(NUMBERS, LARGEST)
    assert model.predict(NUMBERS.reindex([0, -1, 1, -1])).shape == (4, 3)


@pytest.mark.parametrize(
    "no, yes", [(0, 1), (-1, 1), (False, True), ("0", "1"), ("EU", "NA"), ("A", "a")]
)
def test_classes_keep_their_type(no, yes):
    labels = either(yes, no)
    frame = pd.DataFrame({"x": YES + NOISE / 10})
    model = trained(frame, labels)
    assert repr(model.classes_) == repr([no, yes])
    assert repr(model.predict_classes(frame)) == repr(labels.tolist())


@pytest.mark.parametrize("no, yes", [("1.0", "2.0"), ("01", "02"), ("a  b", "e\u0301 ")])
@pytest.mark.parametrize("listed", [[], ["NA"]])
def test_classes_keep_their_spelling(no, yes, listed):
    names = [no, yes, *listed]
    labels = [names[row % len(names)] for row in range(ROWS)]
    frame = pd.DataFrame({"x": [f"kind {names.index(label)}" for label in labels], "z": NOISE})
    model = trained(frame, labels)
    assert model.predict_classes(frame) == labels
    assert [model.classes_[i] for i in model.predict(frame).argmax(axis=1)] == labels


@pytest.mark.parametrize(
    "rare, common, positive",
    [("fraud", "ok", "fraud"), ("EU", "NA", "EU"), ("A", "a", "A"), ("n/a", "Yes", "Yes")],
)
def test_the_positive_class_is_as_with_arrays(rare, common, positive):
    labels = np.where(NOISE > 1, rare, common)
    model = Sequential()
    model.add(Dense(1))
    model.compile(Adam(lr=0.05), loss="binary_crossentropy", positive_weight=50)
    model.fit((NUMBERS, labels), epochs=15)
    assert set(model.predict_classes(NUMBERS)) == {positive}
    assert model.classes_[model.predict(NUMBERS).mean(axis=0).argmax()] == positive


@pytest.mark.parametrize(
    "frame, options",
    [
        (NUMBERS, {}),
        (NUMBERS, {"number_bins": 4}),
        (NUMBERS.assign(id=range(ROWS)), {}),
        (NUMBERS.assign(b=NUMBERS.b.mask(YES)), {}),
        (NUMBERS.assign(flag=YES, town=either("here", None)), {}),
    ],
)
def test_an_array_is_read_as_the_training_frame(frame, options):
    labels = NUMBERS.a > 0
    arrays = frame.to_numpy(), labels.to_numpy()
    model = linear()
    for data, more in (((frame, labels), {}), (frame.assign(y=labels), {"label_column": "y"})):
        model.fit(data, epochs=2, validate_data=arrays, **options, **more)
        np.testing.assert_array_equal(model.predict(arrays[0]), model.predict(frame))
        assert model.evaluate(arrays) == model.evaluate((frame, labels))


@pytest.mark.parametrize("labels", [YES.astype(int), either("prediction", "z"), NUMBERS > 0])
def test_an_id_called_prediction(labels):
    frame = NUMBERS.assign(prediction=range(ROWS))
    model = trained(frame, labels, loss="binary_crossentropy")
    expected = model.predict(frame.drop(columns="prediction"))
    np.testing.assert_array_equal(model.predict(frame), expected)
    np.testing.assert_allclose(model.predict(frame[:1]), expected[:1], atol=1e-6)


def test_classes_are_the_columns_of_predict():
    model = linear(5)
    assert not hasattr(model, "classes_")
    model.fit((NUMBERS, YES.astype(int)), nb_epoch=1)
    assert model.classes_ == list(range(model.predict(NUMBERS).shape[1])) == [0, 1, 2, 3, 4]
    assert not hasattr(trained(NUMBERS, NOISE, loss="mean_squared_error"), "classes_")


@pytest.mark.parametrize("loss", ["mean_squared_error", "mean_absolute_error", "huber"])
def test_ids_are_not_among_the_values(loss):
    frame = NUMBERS.assign(id=range(1000, 1000 + ROWS))
    targets = pd.DataFrame({"sum": 100 + NUMBERS.a + NUMBERS.b, "a": -NUMBERS.c})
    model = trained(frame, targets, loss=loss)
    np.testing.assert_allclose(model.predict(frame), targets, atol=0.5)
    frame[:2].to_csv("new.csv", index=False)
    predictions = model.predict("new.csv")
    assert (predictions.ids, len(predictions.columns)) == ({"id": ["1000", "1001"]}, 2)


def test_a_label_in_the_frame_and_yes_or_no():
    frame = NUMBERS.assign(sign=np.where(NUMBERS.a > 0, "plus", "minus"))
    model = linear(loss="binary_crossentropy", activation="sigmoid")
    model.fit(frame, epochs=15, label_column="sign", validate_data=frame[:50])
    assert model.classes_ == ["minus", "plus"]
    assert np.mean(model.predict_classes(NUMBERS) == frame.sign) > 0.95
    assert model.predict(NUMBERS).min() < 0.01


def test_epochs():
    model = linear()
    results = model.fit((NUMBERS, LARGEST), epochs=3, batch_size=20, validation_share=0.25)
    assert [step for step in results if "val_acc" in results[step]] == [0, 9, 18, 27]
    model.fit((NUMBERS, LARGEST), epochs=1.5, batch_size=20, with_test=True)
    results = model.evaluate((NUMBERS, LARGEST))
    assert [step for step in results if "test_acc" in results[step]] == [18]
    with pytest.raises(ValueError, match="only one"):
        model.fit((NUMBERS, LARGEST), nb_epoch=5, epochs=5)


@pytest.mark.parametrize(
    "samples, labels, message",
    [
        (NUMBERS[["a", "a"]], YES, "several columns are called 'a'"),
        (NUMBERS, YES[1:], "240 samples, but 239 labels"),
        (NUMBERS, NUMBERS.a, "the label 'a' is among"),
        (NUMBERS[:0], YES[:0], "no values"),
    ],
)
def test_a_wrong_frame(samples, labels, message):
    with pytest.raises(ValueError, match=message):
        trained(samples, labels)


def test_pandas_is_not_needed():
    script = """import sys
sys.modules["pandas"] = None
from singa.model import *
model = Sequential()
model.add(Dense(2))
model.compile(SGD(), loss="categorical_crossentropy")
model.fit(([[0.0], [1.0]], [0, 1]), epochs=1)
print(model.classes_)"""
    package = str(Path(__file__).resolve().parents[2] / "tool/python")
    environment = os.environ | {"PYTHONPATH": package}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, timeout=300)
    assert printed == b"[0, 1]\n"
