"""Whether one model can take another's place without breaking its clients."""

from collections.abc import Iterator
from typing import NamedTuple

from logitd.common.errors import listed, quoted
from logitd.model.model import Model
from logitd.table.values.cells import name_key


class Change(NamedTuple):
    clause: str  # about the new model, which it calls "it"
    is_breaking: bool = True  # requests that the old model answers would be refused or misread


def breaking_change(live: Model, new: Model) -> str | None:
    """The first of them, as a clause."""
    return next((change.clause for change in changes(live, new) if change.is_breaking), None)


def changes(live: Model, new: Model) -> Iterator[Change]:
    """What the clients of `live` would notice of `new`, beside other probabilities. The breaking changes come first."""
    if name_key(live.target.name) != name_key(new.target.name):
        yield Change(f"it predicts {quoted(new.target.name)}, not {quoted(live.target.name)}")
    if live.target.classes != new.target.classes:
        yield Change(f"its classes are {listed(new.target.classes)}, not {listed(live.target.classes)}")
    before, after = ({name_key(f.name): f for f in model.encoding.features} for model in (live, new))
    if added := [feature.name for key, feature in after.items() if key not in before]:
        yield Change(f"it needs new features: {listed(added)}")
    if before.keys() == after.keys() and list(before) != list(after):
        yield Change("its features are in another order, so rows sent as lists would be misread")
    for key, feature in after.items():
        if key in before and (change := feature.change_from(before[key])):
            yield Change(f"its feature {quoted(feature.name)} {change}")
    if dropped := [feature.name for key, feature in before.items() if key not in after]:
        yield Change(
            f"it no longer uses {listed(dropped)}, so rows sent as lists must drop those values", False
        )
    old, threshold = live.target.threshold, new.target.threshold
    if old is not None and threshold is not None and f"{old:.4g}" != f"{threshold:.4g}":
        yield Change(f"its threshold is {threshold:.4g}, not {old:.4g}", False)
