"""The first step of a training: read the shards, and settle the target and the features."""

from dataclasses import dataclass
from pathlib import Path
from typing import cast

from logitd.common.errors import Notice, blaming
from logitd.common.limits import Limits
from logitd.core.data.parts import MemoryParts, Parts, PartsProgress
from logitd.datasets.loaders import Loader, Shard
from logitd.forms.training import TrainFields
from logitd.scoring.labels import match_labels
from logitd.scoring.reading import options_for_model
from logitd.table.options import ReadOptions
from logitd.table.reader import read_table
from logitd.table.refusals import no_rows
from logitd.table.survey import Hints, Sketch, Survey
from logitd.table.table import Table
from logitd.table.values.cells import MISSING_WORDS
from logitd.training.columns import Catalog, FeatureColumn, choose_columns, refuse_markers_for_one_column
from logitd.training.copied_rows import without_copied_identifiers
from logitd.training.study.counts import without_outcomes
from logitd.training.target import Classes, choose_target, count_trials, learn_classes, require_few_classes


@dataclass(frozen=True)
class Intake:
    shards: Parts[Shard]
    catalog: Catalog
    classes: Classes
    columns: list[FeatureColumn]
    notices: list[Notice]

    def read_test_file(self, path: Path, fields: TrainFields, limits: Limits) -> Table:
        """Its labels are checked at once, so that a wrong file is refused before the fit."""
        target = self.classes.target
        notations = {target.name: target.notation} | {column.name: column.notation for column in self.columns}
        with blaming("test_file"):
            table = read_table(path, options_for_model(fields, notations, self.catalog.names), limits)
            match_labels(table, target, None)
        return table


def take_in(loaders: Parts[Loader], fields: TrainFields, limits: Limits, progress: PartsProgress) -> Intake:
    shards, catalog = _read_shards(
        loaders, fields.read_options, limits.classes + len(MISSING_WORDS), progress
    )
    notices = list(catalog.notices)
    refuse_markers_for_one_column(catalog, fields)
    name = choose_target(catalog, fields, notices)
    if not fields.trials_column:
        require_few_classes(catalog, name, limits)
    columns = choose_columns(catalog, name, fields, notices)
    columns = without_copied_identifiers(columns, shards, catalog, name, fields, notices)
    if fields.trials_column:
        classes = count_trials(shards, catalog, name, columns, fields, notices)
        columns = without_outcomes(columns, shards, classes.target, fields, notices)
    else:
        classes = learn_classes(shards, catalog, name, columns, fields, notices)
    return Intake(shards, catalog, classes, columns, notices)


def _read_shards(
    loaders: Parts[Loader], options: ReadOptions, most_labels: int, progress: PartsProgress
) -> tuple[Parts[Shard], Catalog]:
    if isinstance(loaders, MemoryParts) and len(loaders) == 1:
        if (shard := loaders.values[0]()) is None:
            raise no_rows()
        return MemoryParts([shard]), shard.table

    def sketched(shard: Shard, hints: Hints) -> tuple[Shard, Sketch]:
        with blaming(shard.origin):
            return shard, Sketch.of(shard.origin, shard.table, most_labels, hints)

    def read(loader: Loader) -> tuple[Shard | None, Sketch | None]:
        return sketched(shard, Hints()) if (shard := loader()) else (None, None)

    loaded, found = loaders.step(read, progress=progress)
    if not (sketches := [sketch for sketch in found if sketch]):
        raise no_rows()
    shards = cast(Parts[Shard], loaded.only([sketch is not None for sketch in found]))
    if any(hints := Hints.among(sketches)):
        shards, sketches = shards.step(
            lambda shard: sketched(shard._replace(table=shard.table.assuming(hints.decimal)), hints)
        )
    return shards, Survey(sketches, options)
