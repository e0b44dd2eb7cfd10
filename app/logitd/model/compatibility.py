"""Whether one model can take another's place without breaking its clients."""

from logitd.common.errors import listed, quoted
from logitd.model.features import CategoricalFeature, Feature, NumericFeature
from logitd.model.model import Model
from logitd.table.values.cells import name_key
from logitd.table.values.notation import Notation
from logitd.table.values.units import PERCENT, unit_key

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
    old_rules, new_rules = (
        dict(zip(features, model.encoding.notations(model.spelling), strict=True))
        for features, model in ((before, live), (after, new))
    )
    for key, feature in after.items():
        if change := _change_of_input(before[key], feature, old_rules[key], new_rules[key]):
            return f"its feature {quoted(feature.name)} {change}"
    return None


def _change_of_input(old: Feature, new: Feature, old_rules: Notation, rules: Notation) -> str | None:
    if _takes(old) != _takes(new):
        return f"takes {_takes(new)}, not {_takes(old)}"
    if lost := [marker for marker in old_rules.missing if rules.key(marker)]:
        return f"does not take {listed(lost)} for missing"
    if isinstance(old, NumericFeature) and isinstance(new, NumericFeature):
        if old.day_first is not None and old.day_first != new.day_first:
            return f"no longer reads 01/02/2024 with the {'day' if old.day_first else 'month'} first"
        if old_rules.decimal != rules.decimal and not new.is_date:
            return f"has the decimal mark {quoted(rules.decimal)}, so numbers sent as text would be misread"
        if old_rules.unit and unit_key(old_rules.unit) != unit_key(rules.unit):
            return f"is no longer in {quoted(old_rules.unit)}"
        if old_rules.percent not in (None, rules.percent) and rules.unit == PERCENT:
            return f"holds 20% as {'0.2' if rules.percent == 'fraction' else '20'}, which it did not before"
    elif isinstance(old, CategoricalFeature) and isinstance(new, CategoricalFeature):
        if old_rules.merge_levels and not rules.merge_levels:
            return "takes a level in another case or padding for unseen"
        known = rules.index(new.levels)
        common = zip(old.levels, old.shares, strict=True)
        shares = {
            level: share
            for level, share in common
            if level and share >= _COMMON_LEVEL and rules.label_key(level) not in known
        }
        if sum(shares.values()) > _MOST_LOST:
            return f"does not know the common levels {listed(list(shares))}"
    return None


def _takes(feature: Feature) -> str:
    if isinstance(feature, NumericFeature):
        return "dates" if feature.is_date else "numbers"
    return "levels" if isinstance(feature, CategoricalFeature) else str(feature.kind)
