"""Turns a pandas DataFrame into a table that singa reads by the names of its columns.

pandas is imported only once the caller has passed one of its objects.
"""

import json
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

# Matches every label that singa would take for a missing one.
_MISSING_MARK = re.compile(r"\W+|#.*|\\N|<NA>|-?nan|n/?a|nat|null", re.IGNORECASE)
_WORDS_FOR_YES = ("yes", "y", "true", "t", "positive", "pos")


def is_frame(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame)


def _heading(name: object) -> str:
    """A job can name no column that has a tab or a line end in its name."""
    return " ".join(str(name).split())


def _class_name(label: object) -> str:
    """As singa spells it, with spaces and Unicode form evened out, and 2 for 2.0."""
    text = re.sub(r"[^\S\r\n]+", " ", unicodedata.normalize("NFC", str(label))).strip()
    return re.sub(r"\A([-+]?\d+)[.,]0+\Z", r"\1", text)


def _listed_classes(counts: Counter[str]) -> list[str] | None:
    """The `class_name`, if singa needs it to tell the classes from gaps or from each other.

    It makes the second of two classes the positive one, so that is the one singa would choose.
    """
    names = sorted(counts)
    differ_in_case = len({name.casefold() for name in names}) < len(names)
    if not differ_in_case and not any(map(_MISSING_MARK.fullmatch, names)):
        return None
    if len(names) == 2:
        names.sort(key=lambda name: (name.lower() in _WORDS_FOR_YES, -counts[name]))
    return names


def _plain(column: Any) -> Any:
    """`column` with a type whose text singa reads as the same values."""
    import pandas

    if isinstance(column.dtype, pandas.CategoricalDtype) or column.dtype == object:
        column = column.astype(object).convert_dtypes()
    if isinstance(column.dtype, pandas.PeriodDtype):
        return column.dt.to_timestamp()
    if isinstance(column.dtype, pandas.DatetimeTZDtype):
        return column.dt.tz_convert("UTC")
    if column.dtype.kind == "m":
        return column.dt.total_seconds()
    if column.dtype.kind == "c":
        raise TypeError(f"the column {column.name!r} holds complex numbers; split or drop it")
    return column


def _has_categories(column: Any) -> bool:
    """Whether singa must be told so, since it might take the cells for numbers."""
    import pandas

    if isinstance(column.dtype, pandas.CategoricalDtype):
        return True
    if column.dtype.kind != "O":
        return False
    texts = [each for each in column.dropna().unique() if isinstance(each, str)]
    return bool(pandas.to_numeric(pandas.Series(texts), errors="coerce").notna().any())


class Table:
    """The columns of `samples` without its index, and then those of any `labels`."""

    def __init__(self, samples: Any, labels: Any = None) -> None:
        import pandas

        if samples.empty:
            raise ValueError(f"the DataFrame has the shape {samples.shape}, which holds no values")
        names = [_heading(name) for name in samples.columns]
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(f"several columns are called {twice[0]!r}; give each its own name")
        samples = samples.set_axis(names, axis=1).reset_index(drop=True)
        self.categories = [name for name in names if _has_categories(samples[name])]
        self._columns = {name: _plain(samples[name]) for name in names}
        self.labels: list[str] = []
        if labels is not None:
            self._add_labels(pandas.DataFrame(labels).reset_index(drop=True), len(samples))

    def _add_labels(self, labels: Any, rows: int) -> None:
        if len(labels) != rows:
            raise ValueError(f"there are {rows} samples, but {len(labels)} labels")
        for title, column in labels.items():
            name, column = _heading(title) if isinstance(title, str) else "label", _plain(column)
            if labels.shape[1] == 1 and column.equals(self._columns.get(name)):
                raise ValueError(f"the label {name!r} is among the samples' columns too; drop it")
            while name in self._columns:
                name += "_"
            self._columns[name] = column
            self.labels.append(name)

    def label_options(self, name: str) -> dict[str, Any]:
        """The fields that have singa take the column's values for classes, each as it is."""
        column = self._columns.get(name)
        if column is None:
            return {}
        if column.dtype.kind in "iuf":
            return {"label_type": "classname"} if (column < 0).any() else {}
        counts: Counter[str] = Counter()
        for label, count in column.value_counts().items():
            counts[_class_name(label)] += count
        del counts[""]
        return {"label_type": "classname", "class_name": _listed_classes(counts)}

    def classes(self, name: str, texts: list[str]) -> list[Any]:
        """`texts`, which singa has written for classes of the column, in the column's type."""
        column = self._columns.get(name)
        if column is None:
            return list(texts)
        if column.dtype.kind == "b":
            return [text == "True" for text in texts]
        if column.dtype.kind in "iuf":
            return [json.loads(text) for text in texts]
        labels = {_class_name(label): str(label) for label in column.dropna().unique()}
        return [labels.get(_class_name(text), text) for text in texts]

    def name_columns(self, samples: Any, label_columns: Sequence[str]) -> Any:
        """An array as a DataFrame, if it has this table's columns, with or without the labels."""
        import numpy
        import pandas

        array = numpy.asarray(samples)
        given = [name for name in self._columns if name not in self.labels]
        for names in (given, [name for name in given if name not in label_columns]):
            if array.shape[1:] == (len(names),):
                return pandas.DataFrame(array, columns=names)
        return samples

    def write(self, path: Path) -> None:
        import pandas

        pandas.DataFrame(self._columns).to_csv(path, index=False, lineterminator="\r\n")
