"""Whether one model can take another's place without breaking its clients."""

from logitd.common.errors import listed, quoted
from logitd.model.model import Model
from logitd.table.values.cells import name_key


def breaking_change(live: Model, new: Model) -> str | None:
    """Why requests that `live` answers would be refused or misread by `new`, as a clause."""
    if name_key(live.target.name) != name_key(new.target.name):
        return f"it predicts {quoted(new.target.name)}, not {quoted(live.target.name)}"
    if live.target.classes != new.target.classes:
        return f"its classes are {listed(new.target.classes)}, not {listed(live.target.classes)}"
    before, after = ({name_key(f.name): f for f in model.encoding.features} for model in (live, new))
    if added := [feature.name for key, feature in after.items() if key not in before]:
        return f"it needs new features: {listed(added)}"
    if len(before) == len(after) and list(before) != list(after):
        return "its features are in another order, so rows sent as lists would be misread"
    for key, feature in after.items():
        if change := feature.change_from(before[key]):
            return f"its feature {quoted(feature.name)} {change}"
    return None
