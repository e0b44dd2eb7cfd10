"""A column's levels, counted on each shard and then joined. Features and the target both use this."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from logitd.common.errors import Notice, listed
from logitd.core.arrays import Floats, Ints
from logitd.table.values.cells import sorted_keys
from logitd.table.values.notation import Notation

if TYPE_CHECKING:
    from logitd.table.columns.levels import Levels


class Vocabulary(NamedTuple):
    labels: list[str]
    counts: Ints  # rows with each label
    weights: Floats  # of those among them that are to be fitted
    spellings: dict[str, list[str]]
    notices: list[Notice]

    @classmethod
    def of(cls, levels: "Levels", used: Ints, fitted: Ints, weight: Floats | None) -> "Vocabulary":
        """`used` and `fitted` are codes."""
        size = len(levels.labels)
        weights = np.bincount(fitted, weight, size).astype(np.float64)
        return cls(
            levels.labels, np.bincount(used, minlength=size), weights, levels.spellings, levels.notices
        )


def join(shards: Sequence[Vocabulary], notation: Notation) -> tuple[Vocabulary, list[Ints]]:
    """The levels of all shards, each named by its commonest spelling, and each shard's recoding into them."""
    if len(shards) == 1:
        return shards[0], [np.arange(len(shards[0].labels))]
    rows = Counter[str]()
    for shard in shards:
        rows.update(dict(zip(shard.labels, shard.counts.tolist(), strict=True)))
    keys = {label: notation.label_key(label) for label in rows}
    names: dict[str, str] = {}  # by key
    for label in sorted(rows, key=lambda label: (-rows[label], label)):
        names.setdefault(keys[label], label)
    code_of = {key: code for code, key in enumerate(sorted_keys(names))}
    recodings: list[Ints] = [np.array([code_of[keys[label]] for label in shard.labels]) for shard in shards]

    counts, weights = np.zeros(len(names), np.int64), np.zeros(len(names))
    renamed = [label for label in rows if names[keys[label]] != label]
    written: dict[str, set[str]] = defaultdict(set)  # by name
    for label in renamed:
        written[names[keys[label]]].add(label)
    for shard, recoding in zip(shards, recodings, strict=True):
        np.add.at(counts, recoding, shard.counts)
        np.add.at(weights, recoding, shard.weights)
        for label, others in shard.spellings.items():
            written[names[keys[label]]].update(others)
    notices = next((shard.notices for shard in shards if shard.notices), [])
    if renamed and not notices:
        message = f"Shards spell levels differently; read {listed(renamed)} as their commoner spellings."
        notices = [{"code": "levels_merged", "message": message}]
    spellings = {name: sorted(others - {name}) for name, others in written.items()}
    return Vocabulary([names[key] for key in code_of], counts, weights, spellings, notices), recodings
