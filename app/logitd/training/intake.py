"""The first step of a training: read the shards, and settle the target and the features."""

from dataclasses import dataclass
from pathlib import Path

from logitd.cluster.loaders import Loader, Shard
from logitd.core.parts import Parts, Progress
from logitd.errors import Notice
from logitd.limits import Limits
from logitd.model.features import Spelling
from logitd.model.fields import FileFields
from logitd.model.model import Target
from logitd.table.kinds import Kind
from logitd.table.table import Table
from logitd.training.columns import choose_columns
from logitd.training.evaluation import read_for_model
from logitd.training.fields import TrainFields
from logitd.training.labels import Classes, choose_target, learn_classes, most_labels
from logitd.training.shards import read_shards


@dataclass(frozen=True)
class Intake:
    shards: Parts[Shard]
    names: list[str]  # of all the file's columns
    dialect: dict[str, str | bool | int | None]
    spelling: Spelling
    target: Target
    classes: Classes
    kinds: dict[str, Kind]  # of the features
    n_read: int
    notices: list[Notice]

    @property
    def n_used(self) -> int:
        return int(self.classes.counts.sum())

    def read_alike(self, path: Path, fields: FileFields, limits: Limits) -> Table:
        """Another file with these columns, such as the test file."""
        return read_for_model(path, self.names, self.spelling, fields, limits)


def take_in(loaders: Parts[Loader], fields: TrainFields, limits: Limits, progress: Progress) -> Intake:
    shards, catalog = read_shards(loaders, fields.read_options, most_labels(limits), progress)
    notices, dialect = list(catalog.notices), catalog.dialect
    spelling = Spelling.model_validate(
        {"merge_levels": fields.merge_levels, "missing": fields.missing, "decimal": dialect["decimal"] or "."}
    )
    name = choose_target(catalog, fields)
    classes = learn_classes(shards, catalog, name, fields, spelling, limits, notices)
    one_vs_rest = len(classes.labels) > 2 and fields.multi_class == "ovr"
    target = Target(name=name, classes=classes.labels, one_vs_rest=one_vs_rest)
    kinds = choose_columns(catalog, name, fields, notices)
    return Intake(shards, catalog.names, dialect, spelling, target, classes, kinds, catalog.n_rows, notices)
