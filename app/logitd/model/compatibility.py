"""Whether one model can take another's place without breaking its clients."""

from logitd.errors import listed, quoted
from logitd.model.features import CategoricalFeature, Feature, NumericFeature, Spelling
from logitd.model.model import Model
from logitd.table.cells import name_key

_COMMON_LEVEL = 0.05  # rarer levels come and go from one sample to the next
_MOST_LOST = 0.25  # the share of the rows whose common levels may be unknown to the new model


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
        if change := _change_of_input(before[key], feature, new.spelling):
            return f"its feature {quoted(feature.name)} {change}"
    return _change_of_spelling(live.spelling, new)


def _change_of_input(old: Feature, new: Feature, spelling: Spelling) -> str | None:
    if _takes(old) != _takes(new):
        return f"takes {_takes(new)}, not {_takes(old)}"
    if isinstance(old, NumericFeature) and isinstance(new, NumericFeature):
        if old.day_first is not None and old.day_first != new.day_first:
            return f"no longer reads 01/02/2024 with the {'day' if old.day_first else 'month'} first"
    elif isinstance(old, CategoricalFeature) and isinstance(new, CategoricalFeature):
        common = {
            level: share
            for level, share in zip(old.levels, old.shares, strict=True)
            if share >= _COMMON_LEVEL
        }
        known = spelling.index(new.levels)
        lost = [level for level in common if level and not spelling.index([level]).keys() & known.keys()]
        if sum(common[level] for level in lost) > _MOST_LOST:
            return f"does not know the common levels {listed(lost)}"
    return None


def _takes(feature: Feature) -> str:
    if isinstance(feature, NumericFeature):
        return "dates" if feature.is_date else "numbers"
    return "levels" if isinstance(feature, CategoricalFeature) else str(feature.kind)


def _change_of_spelling(old: Spelling, new: Model) -> str | None:
    spelling, has_numbers = new.spelling, any(not feature.is_date for feature in new.encoding.numeric)
    if old.decimal != spelling.decimal and has_numbers:
        return f"its decimal mark is {quoted(spelling.decimal)}, so numbers sent as text would be misread"
    if lost := [marker for marker in old.missing if spelling.key(marker)]:
        return f"it does not take {listed(lost)} for missing"
    if old.merge_levels and not spelling.merge_levels and new.encoding.categorical:
        return "it takes a level in another case or padding for unseen"
    return None
