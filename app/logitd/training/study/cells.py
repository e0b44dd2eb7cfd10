"""A table of counts, whose rows are cells. To hold some of them out would change the rates in the rest."""

from logitd.common.errors import Notice
from logitd.common.limits import Limits
from logitd.forms.training import TrainFields
from logitd.training.intake import Intake
from logitd.training.prepared import SAMPLE_ROWS, prepare
from logitd.training.profile import is_table_of_counts

_FEWEST_TO_SPLIT = 100  # rows of trials. Each holds both outcomes, so with this many a row can be spared

NOT_HELD_OUT: Notice = {
    "code": "not_held_out",
    "message": (
        "No test rows were held out, because each row is a cell of a table of counts, which the model cannot do "
        "without. The metrics are those of the training rows. Set test_size to hold out rows anyway."
    ),
}


def must_stay_whole(intake: Intake, fields: TrainFields, limits: Limits) -> bool:
    """Unless the user has asked for a split."""
    if fields.group_column or fields.time_column or fields.asks_for_split:
        return False
    n_rows = int(intake.classes.counts.sum())
    if fields.trials_column:
        return n_rows < _FEWEST_TO_SPLIT
    if not fields.weight_column or n_rows > SAMPLE_ROWS:
        return False
    # With refit, the tables are kept for another use.
    whole = prepare(intake, fields.model_copy(update={"test_size": 0.0, "refit": True}), limits)
    return is_table_of_counts(whole.sample, whole.train_counts.sum(axis=0))
