"""The texts that an export takes for each level. Its runtime cannot read them as the service does."""

import unicodedata
from collections.abc import Iterator

from logitd.features.categorical import CategoricalFeature
from logitd.table.values.cells import spell_number

_MOST_DECIMALS = 4  # a DECIMAL column writes 3 as 3.00
BOOLEANS = {"true": 1, "false": 0, "t": 1, "f": 0, "yes": 1, "no": 0, "y": 1, "n": 0, "1": 1, "0": 0}


def level_codes(feature: CategoricalFeature) -> dict[str, int]:
    """Codes by text: training's own spellings, and the other usual ones that the service takes for a level."""
    codes = dict(feature.code_by_label)
    for level, others in feature.spellings.items():
        codes |= dict.fromkeys(others, codes[level])
    for text in [*codes, *feature.notation.missing, *BOOLEANS]:
        for variant in _variants(text):
            if variant not in codes and (code := feature.code(variant)) != feature.unseen:
                codes[variant] = code
    return codes


def _variants(text: str) -> Iterator[str]:
    if number := spell_number(text):
        yield number
        if "e" not in number:
            whole, _, fraction = number.partition(".")
            for decimals in range(len(fraction) + 1, _MOST_DECIMALS + 1):
                yield f"{whole}.{fraction.ljust(decimals, '0')}"
        return
    for form in ("NFC", "NFD"):
        normal = unicodedata.normalize(form, text)
        yield from (normal, normal.lower(), normal.upper(), normal.title(), normal.capitalize())
