"""Whether a column holds sentences: its cells read as such, and are too many to be a list of answers."""

import re
import statistics
from collections.abc import Callable

import numpy as np
import polars as pl

from logitd.table.columns.codes import words_of
from logitd.table.values.prose import may_be_address, sentence_words

_GLANCED_ROWS, _GLANCED_CELLS = 4000, 64
_JUDGED_CELLS = 160  # distinct ones, and fewer than a shard's sketch keeps
_SENTENCE_SHARE = 0.4
_ADDRESS_SHARE = 0.8
_MOST_LABELS = (12, 10), (5, 30), (0, 100)  # from so many words on, a list of answers has at most so many
_ALWAYS_LABELS = 5  # So few distinct cells are never sentences.
_WORDS_PAST_ANY_NAME = 12
_OF_NAMES = re.compile(
    r"(?:name|address|addr|\bstreet|company|employer|\bnom|nombre|adresse|dirección|姓名|名称|地址|氏名|住所) ?\d?$"
)


def holds_sentences(name: str, cells: pl.Series, is_missing: Callable[[str], bool]) -> bool:
    """Each distinct cell counts once, so neither gaps nor a stock answer hide the sentences."""
    if not _may_hold_sentences(cells, is_missing):
        return False
    # Those with the lowest hashes, which are the same in a table and in the sketches of its shards.
    cells = cells.drop_nulls().alias("cell")
    hashes = cells.hash()
    judged = cells.filter(hashes <= hashes.unique().bottom_k(_JUDGED_CELLS).max())
    counts = {text: n_rows for text, n_rows in judged.value_counts().rows() if not is_missing(text)}
    lengths = list(filter(None, map(sentence_words, counts)))
    if len(lengths) <= _SENTENCE_SHARE * len(counts):
        return False
    n_words, n_rows = statistics.median(lengths), sum(counts.values())
    if n_words < _WORDS_PAST_ANY_NAME and _OF_NAMES.search(words_of(name)):
        return False
    if sum(map(may_be_address, counts)) > _ADDRESS_SHARE * len(counts):
        return False
    hardly_repeat = len(counts) > max(_ALWAYS_LABELS, (0.6 if n_rows >= 100 else 0.8) * n_rows)
    return hardly_repeat or len(counts) > next(most for words, most in _MOST_LABELS if n_words >= words)


def _may_hold_sentences(cells: pl.Series, is_missing: Callable[[str], bool]) -> bool:
    """A glance, which spares ordinary levels and identifiers a pass."""
    if cells.null_count() == len(cells):
        return False
    if 2 * cells.null_count() > len(cells):
        cells = cells.drop_nulls()
    if (step := len(cells) // _GLANCED_ROWS | 1) > 1:  # Odd, so as to meet both of two alternating rows.
        cells = cells[np.arange(0, len(cells), step)]
    texts = list(filter(None, cells.unique(maintain_order=True)[:_GLANCED_CELLS].to_list()))
    if step == 1 and len(texts) <= _ALWAYS_LABELS:
        return False
    return any(map(sentence_words, texts)) or all(map(is_missing, texts))
