"""The first step of a training: read the shards, and settle the target and the features."""

from dataclasses import dataclass, replace
from pathlib import Path

from logitd.common.errors import Notice
from logitd.common.limits import Limits
from logitd.core.data.parts import Parts, Progress
from logitd.datasets.loaders import Loader, Shard
from logitd.forms.base import FileFields
from logitd.forms.training import TrainFields
from logitd.model.features import Spelling
from logitd.model.model import Target
from logitd.table.columns.kinds import Kind
from logitd.table.reader import read_table
from logitd.table.table import Table
from logitd.training.columns import FeatureColumn, choose_columns, refuse_markers_for_one_column
from logitd.training.evaluation import options_for_model
from logitd.training.labels import (
    Classes,
    Selection,
    choose_target,
    learn_classes,
    most_labels,
    require_few_classes,
)
from logitd.training.shards import Catalog, read_shards


@dataclass(frozen=True)
class Intake:
    shards: Parts[Shard]
    names: list[str]  # of all the file's columns
    dialect: dict[str, str | bool | int | None]
    spelling: Spelling
    target: Target
    classes: Classes
    columns: dict[str, FeatureColumn]  # of the features
    selection: Selection
    n_read: int
    notices: list[Notice]

    @property
    def n_used(self) -> int:
        return int(self.classes.counts.sum())

    def read_alike(self, path: Path, fields: FileFields, limits: Limits) -> Table:
        """Another file with these columns, such as the test file."""
        notations = {name: column.notation for name, column in self.columns.items()}
        notations[self.target.name] = self.selection.notation
        return read_table(path, options_for_model(self.names, self.spelling, notations, fields), limits)


def take_in(loaders: Parts[Loader], fields: TrainFields, limits: Limits, progress: Progress) -> Intake:
    shards, catalog = read_shards(loaders, fields.read_options, most_labels(limits), progress)
    notices, dialect = list(catalog.notices), catalog.dialect
    refuse_markers_for_one_column(catalog, fields)
    name = choose_target(catalog, fields, notices)
    require_few_classes(catalog, name, limits)
    spelling = _spelling(catalog, name, fields)
    columns = choose_columns(catalog, name, fields, notices)
    complete = columns if fields.incomplete == "drop" else {}
    selection = Selection(name, spelling.label_notation, fields.weight_column, complete)
    classes = learn_classes(shards, catalog, selection, fields, spelling, notices)
    one_vs_rest = len(classes.labels) > 2 and fields.multi_class == "ovr"
    target = Target(name=name, classes=classes.labels, one_vs_rest=one_vs_rest)
    return Intake(
        shards, catalog.names, dialect, spelling, target, classes, columns, selection, catalog.n_rows, notices
    )


def _spelling(catalog: Catalog, target: str, fields: TrainFields) -> Spelling:
    decimal = catalog.dialect["decimal"] or "."
    spelling = Spelling.model_validate(
        {"merge_levels": fields.merge_levels, "missing": fields.missing, "decimal": decimal}
    )
    own = catalog.notation(target, Kind.CATEGORICAL)
    # A target of nothing but Yes and yes has one class, not two.
    own = replace(own, decimal=spelling.decimal, keeps=None if own.keeps == "case" else own.keeps)
    return spelling if own == spelling.notation else spelling.model_copy(update={"of_target": own})
