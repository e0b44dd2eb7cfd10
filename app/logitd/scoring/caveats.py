"""What is worth a warning, counted over all the pieces of a file."""

import numpy as np

from logitd.common.errors import Notice
from logitd.core.arrays import Ints
from logitd.model.features import Inputs, gap_notice, unseen_notice
from logitd.model.model import Model
from logitd.table.table import Table
from logitd.table.values.conventions import Conventions

_EXAMPLES = 8


class Caveats:
    def __init__(self, model: Model) -> None:
        self.n_rows = 0
        self._encoding = model.encoding
        self._of_reader: dict[str, list[Notice]] = {}
        self._gaps = np.zeros(len(model.encoding.numeric), np.int64)
        self._unseen = [0] * len(model.encoding.categorical)
        self._examples: list[list[object]] = [[] for _ in model.encoding.categorical]
        self.conventions = Conventions()

    def add(self, table: Table, rows: Ints, inputs: Inputs) -> None:
        """`inputs` were read from these `rows` of the table."""
        self.n_rows += len(rows)
        for notice in table.notices:
            self._of_reader.setdefault(notice["code"], []).append(notice)
        if not inputs.notices:
            return
        self._gaps += np.isnan(inputs.values).sum(axis=0)
        for slot, (feature, codes) in enumerate(zip(self._encoding.categorical, inputs.codes, strict=True)):
            is_unseen, examples = codes == feature.unseen, self._examples[slot]
            self._unseen[slot] += int(is_unseen.sum())
            if is_unseen.any() and len(examples) < _EXAMPLES:
                levels = table.levels(feature.name, feature.notation)
                found = [levels.labels[code] for code in np.unique(levels.codes[rows[is_unseen]])[:_EXAMPLES]]
                self._examples[slot] = list(dict.fromkeys([*examples, *found]))[:_EXAMPLES]

    def notices(self) -> list[Notice]:
        gaps = zip(self._encoding.numeric, self._gaps.tolist(), strict=True)
        unseen = zip(self._encoding.categorical, self._examples, self._unseen, strict=True)
        return [
            *map(_first_of, self._of_reader.values()),
            *(gap_notice(feature, count) for feature, count in gaps if count and not feature.has_gaps),
            *(unseen_notice(feature, examples, count) for feature, examples, count in unseen if count),
        ]


def _first_of(notices: list[Notice]) -> Notice:
    """The reader counts within a piece, so its first notice may not tell of all the cases."""
    first = notices[0]
    if all(notice == first for notice in notices):
        return first
    return {"code": first["code"], "message": f"{first['message']} There are more further on."}
