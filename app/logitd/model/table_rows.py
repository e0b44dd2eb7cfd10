"""Rows of a file, as an existing model's inputs. Column kinds come from the model, not from the file."""

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.errors import InvalidInput, Notice, quoted
from logitd.model.encoding import Encoding
from logitd.model.features import LARGEST_NUMBER, Inputs, Spelling, gap_notice, unseen_notice
from logitd.table.cells import level_key
from logitd.table.table import Table


def read_numbers(table: Table, name: str) -> Floats:
    values = table.numbers(name)
    if max(-np.fmin.reduce(values), np.fmax.reduce(values)) > LARGEST_NUMBER:
        row = int(np.nanargmax(np.abs(values)))
        raise InvalidInput(
            "number_too_large",
            f"Column {quoted(name)} has {values[row]:g} in {table.where(row)}; the limit is "
            f"{LARGEST_NUMBER:g}. Rescale the column, or list the number in missing if it marks a gap.",
        )
    return values


def recode(labels: list[str], known: list[str], spelling: Spelling) -> Ints:
    """Each label's index among `known`, or `len(known)` if it is not there."""
    index = spelling.index(known)
    return np.array(
        [index.get(level_key(label, spelling.merge_levels), len(known)) for label in labels], np.int32
    )


def read_inputs(table: Table, rows: Ints, encoding: Encoding, spelling: Spelling) -> Inputs:
    notices: list[Notice] = []
    values = np.empty((len(rows), len(encoding.numeric)), order="F")
    for column, numeric in zip(values.T, encoding.numeric, strict=True):
        name = numeric.name
        numbers = table.dates(name, numeric.day_first)[0] if numeric.is_date else read_numbers(table, name)
        numbers.take(rows, out=column, mode="clip")
        if not numeric.has_gaps and (gaps := int(np.isnan(column).sum())):
            notices.append(gap_notice(numeric, gaps))

    codes = np.empty((len(encoding.categorical), len(rows)), np.int32)
    for own, feature in zip(codes, encoding.categorical, strict=True):
        levels = table.levels(feature.name)
        in_file = levels.codes[rows]
        own[:] = recode(levels.labels, feature.levels, spelling)[in_file]
        if (unseen := in_file[own == feature.unseen]).size:
            notices.append(
                unseen_notice(feature, [levels.labels[code] for code in np.unique(unseen)], len(unseen))
            )
    return Inputs(values, codes, notices)
