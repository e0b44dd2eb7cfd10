"""The drift of a file's rows, counted apart from the rows that were served."""

import numpy as np

from logitd.core.arrays import Floats
from logitd.features.inputs import Examples, in_blocks
from logitd.model.record import Record
from logitd.model.reports import views
from logitd.model.reports.drift import notices_about
from logitd.scoring.labels import Labelled
from logitd.scoring.reading import FileReader
from logitd.table.table import Table


class FileDrift:
    """Counts every row, labelled or not, as scoring the file would. The newest rows often have no label yet."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._counts: Floats | None = None

    def add(self, table: Table, used: Labelled, examples: Examples | None) -> None:
        if (drift := self._record.drift) is None:
            return
        model, every_row = self._record.model, np.arange(table.n_rows)
        is_whole = np.array_equal(used.rows, every_row)
        inputs = examples.inputs if examples and is_whole else FileReader(model).inputs(table, every_row)
        for _, block in in_blocks(inputs, model.block_rows):
            counts = drift.count(block.values, block.codes, model.probabilities(model.scores(block)))
            self._counts = counts if self._counts is None else self._counts + counts

    def view(self) -> views.View | None:
        if (drift := self._record.drift) is None:
            return None
        report = drift.report(self._counts)
        return report | {"warnings": notices_about(report, None, self._record.report)}
