"""What is wrong with a LIBSVM line. Slow, so it is asked only about lines that hold a fault."""

import re

from logitd.common.errors import InvalidInput, quoted
from logitd.table.formats.libsvm.recognise import NUMBER

LARGEST_INDEX = (
    100_000_000  # twice the widest of the public sets; a larger one is a mistake, such as an identifier
)
LARGEST_VALUE = 1e100

_LABEL = re.compile(NUMBER)
_SEVERAL_LABELS = re.compile(rb"%b(?:,%b)+" % (NUMBER, NUMBER))
_ENTRY = re.compile(rb"([-+]?\d+):(%b)" % NUMBER)
_TOKEN = re.compile(rb"[^ \t]+")
_FORM = "Write each row as a number for its label and then index:value pairs, such as '1 3:0.5 7:1'."

_Fault = tuple[str, str]  # a code, and the rest of the message


def first_fault(text: bytes, first_line: int) -> InvalidInput:
    """`text` has no comments or query ids."""
    for number, line in enumerate(text.split(b"\n"), first_line):
        seen: set[float] = set()
        for position, token in enumerate(_TOKEN.findall(line)):
            is_label = position == 0 and b":" not in token
            if fault := _of_label(token) if is_label else _of_entry(token, seen):
                shown = quoted(token.decode(errors="replace"))
                return InvalidInput(fault[0], f"Line {number} of the LIBSVM file has {shown}, {fault[1]}")
    return InvalidInput("invalid_entry", f"The LIBSVM file has a fault from line {first_line} on. {_FORM}")


def _of_label(token: bytes) -> _Fault | None:
    if _SEVERAL_LABELS.fullmatch(token):
        return (
            "several_labels",
            "which is several labels. Give each row one, and train a model for each label.",
        )
    if not (_LABEL.fullmatch(token) and abs(float(token)) <= LARGEST_VALUE):
        return "invalid_entry", f"which is no label. {_FORM}"
    return None


def _of_entry(token: bytes, seen: set[float]) -> _Fault | None:
    if not (entry := _ENTRY.fullmatch(token)):
        return "invalid_entry", f"which is no entry. {_FORM}"
    index, value = float(entry[1]), float(entry[2])
    if index < 0:
        return "invalid_index", "whose index is negative. Number the features from 0 or from 1."
    if index > LARGEST_INDEX:
        return (
            "invalid_index",
            f"whose index is over {LARGEST_INDEX:,}. Renumber the features, or hash to fewer.",
        )
    if index in seen:
        return "repeated_index", f"but that row already has the index {index:.0f}. Keep one, or add them up."
    if entry[2][-1:].isalpha():
        return (
            "infinite_value",
            "whose value is not a finite number. Correct it, or leave the entry out for 0.",
        )
    if abs(value) > LARGEST_VALUE:
        return "number_too_large", f"whose value is over the limit of {LARGEST_VALUE:g}. Rescale the feature."
    seen.add(index)
    return None
