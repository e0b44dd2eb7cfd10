"""The texts that an export takes for each level. Its runtime compares text exactly."""

from collections.abc import Iterator

from logitd.model.features import CategoricalFeature, Spelling
from logitd.table.cells import level_key, spell_number

_MOST_DECIMALS = 4  # a DECIMAL column writes 3 as 3.00


def level_codes(feature: CategoricalFeature, spelling: Spelling) -> dict[str, int]:
    """Codes by text: the labels, training's other spellings, and how programs write numbers and booleans."""
    codes = {level: code for code, level in enumerate(feature.levels)}
    for level, others in feature.spellings.items():
        codes |= dict.fromkeys(others, codes[level])
    if "" in codes:
        codes |= dict.fromkeys(spelling.missing, codes[""])
    keys = [level_key(level, spelling.merge_levels) for level in feature.levels]
    for code, key in enumerate(keys):
        for text in _written_by_programs(key):
            codes.setdefault(text, code)
    if set(keys) <= {"", "false", "true"}:  # SQLite has no other booleans than these
        codes |= {str(int(key == "true")): code for code, key in enumerate(keys) if key}
    return codes


def _written_by_programs(key: str) -> Iterator[str]:
    if key in ("true", "false"):
        yield from (key, key.title(), key.upper())
    elif spell_number(key):
        yield key
        if "e" not in key:
            whole, _, fraction = key.partition(".")
            for decimals in range(len(fraction) + 1, _MOST_DECIMALS + 1):
                yield f"{whole}.{fraction.ljust(decimals, '0')}"
