"""Model names and references. A name is also a folder's, so its alphabet is small."""

import re

from logitd.common.errors import InvalidInput, quoted

DEFAULT = "default"
NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
_REFERENCE = re.compile(rf"({NAME})(?:@([1-9][0-9]{{0,8}}))?")


def parse_reference(reference: str) -> tuple[str, int | None]:
    """The name, and the version if one is given."""
    if not (match := _REFERENCE.fullmatch(reference)):
        raise InvalidInput(
            "invalid_reference",
            f"{quoted(reference)} is no model reference. Write name or name@3, where a name is up to 64 "
            "letters, digits, '_', '.' and '-'.",
        )
    return match[1], int(match[2]) if match[2] else None
