"""Reading the shards, and agreeing on their columns. An upload that fits in memory is one shard."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from logitd.common.errors import Notice, blaming, listed
from logitd.core.arrays import Floats, Ints
from logitd.core.data.parts import MemoryParts, Parts, Progress
from logitd.datasets.loaders import Loader, Shard
from logitd.table.columns.levels import Levels, sorted_keys
from logitd.table.options import ReadOptions
from logitd.table.refusals import no_rows
from logitd.table.survey import Hints, Sketch, Survey
from logitd.table.table import Table
from logitd.table.values.notation import Notation

Catalog = Table | Survey


def read_shards(
    loaders: Parts[Loader], options: ReadOptions, most_labels: int, progress: Progress
) -> tuple[Parts[Shard], Catalog]:
    if isinstance(loaders, MemoryParts) and len(loaders) == 1:
        if (shard := loaders.values[0]()) is None:
            raise no_rows()
        return MemoryParts([shard]), shard.table

    def sketched(shard: Shard, hints: Hints) -> tuple[Shard, Sketch]:
        with blaming(shard.origin):
            return shard, Sketch.of(*shard, most_labels, hints)

    def read(loader: Loader) -> tuple[Shard | None, Sketch | None]:
        return sketched(shard, Hints()) if (shard := loader()) else (None, None)

    loaded, found = loaders.step(read, progress=progress)
    if not (sketches := [sketch for sketch in found if sketch]):
        raise no_rows()
    shards = cast(Parts[Shard], loaded.only([sketch is not None for sketch in found]))
    if any(hints := Hints.among(sketches)):
        shards, sketches = shards.step(
            lambda own: sketched(own._replace(table=hints.applied(own.table)), hints)
        )
    return shards, Survey(sketches, options)


class Vocabulary(NamedTuple):
    """A column's levels without its rows."""

    labels: list[str]
    counts: Ints  # rows with each label
    weights: Floats  # of those among them that are to be fitted
    spellings: dict[str, list[str]]
    notices: list[Notice]

    @classmethod
    def of(cls, levels: Levels, used: Ints, fitted: Ints, weight: Floats | None) -> "Vocabulary":
        """`used` and `fitted` are codes."""
        size = len(levels.labels)
        weights = np.bincount(fitted, weight, size).astype(np.float64)
        return cls(
            levels.labels, np.bincount(used, minlength=size), weights, levels.spellings, levels.notices
        )


def join(vocabularies: Sequence[Vocabulary], notation: Notation) -> tuple[Vocabulary, list[Ints]]:
    """The levels of all shards, each named by its commonest spelling, and each shard's way into them."""
    if len(vocabularies) == 1:
        return vocabularies[0], [np.arange(len(vocabularies[0].labels))]
    rows: dict[str, int] = {}
    for own in vocabularies:
        for label, count in zip(own.labels, own.counts.tolist(), strict=True):
            rows[label] = rows.get(label, 0) + count
    keys = {label: notation.label_key(label) for label in rows}
    # Of the spellings of a key the last wins: the commonest, and on a tie the first in text order.
    names = {keys[label]: label for label in sorted(sorted(rows, reverse=True), key=rows.__getitem__)}
    code_of = {key: code for code, key in enumerate(sorted_keys(names))}
    ways = [np.array([code_of[keys[label]] for label in own.labels]) for own in vocabularies]

    counts, weights = np.zeros(len(names), np.int64), np.zeros(len(names))
    spellings = {label: {label} for label in rows if names[keys[label]] != label}
    for own, way in zip(vocabularies, ways, strict=True):
        np.add.at(counts, way, own.counts)
        np.add.at(weights, way, own.weights)
        for label, others in own.spellings.items():
            spellings.setdefault(label, set()).update(others)
    merged: dict[str, set[str]] = {}
    for label, written in spellings.items():
        merged.setdefault(names[keys[label]], set()).update(written - {names[keys[label]]})
    notices = next((own.notices for own in vocabularies if own.notices), [])
    if not notices and (renamed := [label for label in rows if names[keys[label]] != label]):
        message = f"Shards spell levels differently; read {listed(renamed)} as their commoner spellings."
        notices = [{"code": "levels_merged", "message": message}]
    labels = [names[key] for key in code_of]
    return Vocabulary(labels, counts, weights, {k: sorted(v) for k, v in merged.items()}, notices), list(ways)
