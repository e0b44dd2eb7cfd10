"""Quick passes over a file's bytes, for what polars does not report."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_BLOCK = 2**18  # stays in the processor's cache
_MOST_DIGITS = 20  # of an Int64 with a leading zero
_ZERO = ord("0")


def count_byte(path: Path, character: str) -> int:
    return sum(int(np.count_nonzero(block == ord(character))) for block in _blocks(path))


def count_final_blank_lines(path: Path) -> int:
    """Of those in the last kilobyte."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 1024, 0))
        tail = file.read()
    return max(tail.count(b"\n", len(tail.rstrip(b"\r\n"))) - 1, 0)


def has_zero_padded_integer(path: Path, delimiter: str) -> bool:
    """Whether some cell may be digits with a leading zero. Never a false no."""
    is_edge = np.zeros(256, dtype=np.bool_)
    is_edge[list(f'{delimiter}\n\r\t "'.encode())] = True
    for block in _blocks(path):
        before, zero, after = block[:-2], block[1:-1], block[2:]
        may_be_edge = before <= ord(",")
        if delimiter > ",":
            may_be_edge |= before == ord(delimiter)
        suspects = (zero == _ZERO) & may_be_edge & _is_digit(after)
        if not suspects.any():
            continue
        starts = np.flatnonzero(suspects)
        at = starts[is_edge[before[starts]]] + 2
        # Follow each run of digits to its end: 01/02/2024 and 09:30 are no integers.
        for _ in range(_MOST_DIGITS):
            if is_edge[block[at]].any():
                return True
            at = at[_is_digit(block[at])] + 1
            if not at.size:
                break
        else:
            return True
    return False


def _is_digit(block: NDArray[np.uint8]) -> NDArray[np.bool_]:
    return block - _ZERO < 10  # wraps around below "0"


def _blocks(path: Path) -> Iterator[NDArray[np.uint8]]:
    """The file in blocks that end at a line's end, each with a line end added before and after."""
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            yield np.frombuffer(b"".join((b"\n", block, file.readline(), b"\n")), dtype=np.uint8)
