"""Where samples come from: an input layer's files, NumPy arrays, or a DataFrame."""

import os
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from singa import rnnlm
from singa.frames import Table, is_frame
from singa.message import Message, choose, distribute
from singa.program import PathName

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

_BATCH_SIZE = 32
_MOST_CHANNELS = 4
_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png")
_OPTION_BLOCKS = {
    "recordinput": "store_conf",
    "csvinput": "store_conf",
    "sharddata": "sharddata_conf",
    "lmdbdata": "lmdbdata_conf",
    "charrnn": "char_rnn_conf",
}
_ARRAY_FILES = {"path": "samples", "label_path": "labels"}
# The fields that test and validation data take over from the training data.
_OF_THE_SAMPLES = (
    *("batchsize", "shape", "label_type", "class_name", "standardize"),
    *("mean_file", "std_file", "mean_value", "std_value"),
)
_OF_TABLES = (
    *("separator", "decimal_mark", "has_header", "missing_value", "encoding"),
    *("has_label", "label_column", "ignore_column"),
)


def _has_channels_last(shape: tuple[int, ...]) -> bool:
    return len(shape) == 4 and shape[3] <= _MOST_CHANNELS < shape[1]


class Store:
    """The fields of a `store_conf`, for Data's `conf`."""

    def __init__(self, **fields: Any) -> None:
        self.message = Message("StoreProto")
        distribute("Store", fields, self.message)


class Data:
    """An input layer of the type `load`, with the options in `conf` and `fields`.

    `load` is 'recordinput', 'csvinput', 'sharddata', 'lmdbdata', 'charrnn', or 'kData'
    for examples/rnnlm. `checkpoint` names files of initial parameters. The call that gets
    the data decides its phase.
    """

    def __init__(
        self,
        load: str,
        phase: str = "train",
        checkpoint: PathName | Sequence[PathName] | None = None,
        conf: Store | None = None,
        **fields: Any,
    ) -> None:
        self.layer = Message("LayerProto", include=phase)
        if block := choose("load", load, _OPTION_BLOCKS | {"kData": None}):
            self.layer.update(type=load)
            self.options = self.layer.block(block)
        else:
            self.layer.update(user_type=load)
            self.options = self.layer.extend(rnnlm.data_options())
        if conf is not None:
            if not isinstance(conf, Store):
                raise TypeError(f"conf is {conf!r}, but must be a Store")
            for name, value in conf.message.fields().items():
                # A Store has lists where other blocks have one value.
                single = isinstance(value, list) and len(value) == 1
                self.options.update(**{name: value[0] if single else value})
        distribute("Data", fields, self.options, self.layer)
        self.checkpoint = checkpoint
        self.arrays: dict[str, NDArray[Any]] = {}  # By the field that will name their file.
        self.table: Table | None = None

    def place_arrays(self, stem: Path, save: bool) -> None:
        """Points the layer at files for its arrays or table, and writes those that are read."""
        if self.table:
            self.options.update(path=f"{stem}.csv")
            if save:
                self.table.write(Path(f"{stem}.csv"))
        for field, array in self.arrays.items():
            path = f"{stem}-{_ARRAY_FILES[field]}.npy"
            self.options.update(**{field: path})
            if save:
                import numpy

                numpy.save(path, numpy.ascontiguousarray(array), allow_pickle=False)

    def complete(self, regression: bool, yes_or_no: bool) -> None:
        """Fills in what the user's keywords have left open, to suit the kind of loss."""
        options = self.options
        if options.kind != "StoreProto":
            return
        options.set_defaults(batchsize=_BATCH_SIZE)
        if self.table:
            self._describe_table(self.table, regression)
        # A written shape would hide from singa that the channels come last.
        if self.arrays and not _has_channels_last(self.arrays["path"].shape):
            options.set_defaults(shape=self.arrays["path"].shape[1:] or 1)
        has_npy_labels = options.get("backend") == "npy" and options.get("label_path")
        if regression and (has_npy_labels or options.get("label_column")):
            options.set_defaults(label_type="realvalue")
        labels = self.arrays.get("label_path")
        if yes_or_no and labels is not None and labels.size > len(labels):
            options.set_defaults(label_type="realvalue")

    def typed_classes(self, texts: list[str]) -> list[Any] | None:
        """Classes as a DataFrame's labels had them, or None for other data."""
        labels = self.table and (self.table.labels or self.options.get("label_column"))
        return self.table.classes(labels[0], texts) if self.table and labels else None

    def _describe_table(self, table: Table, regression: bool) -> None:
        options = self.options
        options.update(separator=",", decimal_mark=".", has_header=True, encoding=None)
        if table.labels:
            options.update(label_column=table.labels, has_label=None)
        labels = options.get("label_column") or []
        if self.layer.get("include") != ["kTrain"]:
            return
        if not labels:
            options.set_defaults(has_label=False)
        elif len(labels) == 1 and not regression:
            options.set_defaults(**table.label_options(labels[0]))
        columns = options.get("column") or []
        spoken_for = {*labels, *(options.get("ignore_column") or [])}
        spoken_for |= {options.get("validation_group_column")}
        spoken_for |= {column.get("name") for column in columns}
        categories = [name for name in table.categories if name not in spoken_for]
        options.update(column=columns + [{"name": name, "type": "category"} for name in categories])


# A Data, the path of a table, a .npy file or a folder of images, samples, or (samples, labels).
# The samples are an array or a DataFrame.
Samples: TypeAlias = "Data | PathName | ArrayLike | tuple[ArrayLike, ArrayLike]"


def _from_path(path: Path, training: Data | None) -> Data:
    if path.is_dir() or path.suffix.lower() in _IMAGE_SUFFIXES:
        return Data("recordinput", backend="images", path=path)
    if path.suffix.lower() == ".npy":
        return Data("recordinput", backend="npy", path=path)
    backend = training.options.get("backend") if training else None
    if training and training.layer.get("type") == "kRecordInput" and backend != "npy":
        return Data("recordinput", backend=backend, path=path)
    return Data("csvinput", path=path)


def _storable(labels: "NDArray[Any]") -> "NDArray[Any]":
    """A .npy file cannot hold Python's objects, in which pandas keeps its strings."""
    if labels.dtype.kind not in "OT":
        return labels
    names = labels.ravel().tolist()
    if odd := [name for name in names if not isinstance(name, str)]:
        raise TypeError(f"a label is {odd[0]!r}, but an array of objects must hold only strings")
    return labels.astype(f"U{max(map(len, names))}")


def _from_arrays(given: Any, training: Data | None) -> Data:
    try:
        import numpy
    except ImportError:
        raise TypeError(
            f"the data is a {type(given).__name__}; without NumPy it must be a path or a Data"
        ) from None
    parts = given if isinstance(given, tuple) else (given,)
    if len(parts) not in (1, 2):
        raise TypeError(f"the data is a tuple of {len(parts)}, but must be (samples, labels)")
    if training and training.table and not is_frame(parts[0]):
        label_columns = training.options.get("label_column") or []
        parts = (training.table.name_columns(parts[0], label_columns), *parts[1:])
    # A model that has learnt from arrays knows no names, and goes by place.
    if is_frame(parts[0]) and (training is None or training.layer.get("type") == "kCSVInput"):
        data = Data("csvinput")
        data.table = Table(*parts)
        return data
    samples, *labels = map(numpy.asarray, parts)
    if samples.ndim == 0 or samples.dtype.kind not in "biuf":
        raise TypeError(
            f"the samples are a {type(parts[0]).__name__} of type {samples.dtype} and shape "
            f"{samples.shape}, but must be a path, a Data or an array of numbers"
        )
    if samples.size == 0:
        raise ValueError(f"the samples have the shape {samples.shape}, which holds no values")
    data = Data("recordinput", backend="npy")
    data.arrays["path"] = samples
    if labels:
        if labels[0].shape[:1] != samples.shape[:1]:
            raise ValueError(
                f"there are {len(samples)} samples, but the labels have the shape {labels[0].shape}"
            )
        data.arrays["label_path"] = _storable(labels[0])
    return data


def input_for(phase: str, given: Samples, training: Data | None) -> Data:
    """A Data that the caller may change. A path or arrays are read as `training` is."""
    if isinstance(given, Data):
        data = deepcopy(given)
    else:
        if isinstance(given, (str, os.PathLike)):
            data = _from_path(Path(given), training)
        else:
            data = _from_arrays(given, training)
        if phase == "train":
            data.options.update(shuffle=True)
        elif training and training.options.kind == data.options.kind:
            same_format = training.layer.get("type") == data.layer.get("type")
            for name, value in training.options.fields().items():
                if name in _OF_THE_SAMPLES or (same_format and name in _OF_TABLES):
                    data.options.update(**{name: value})
    data.layer.update(include=phase)
    return data
