"""Quick passes over a file's bytes, for what polars does not report."""

import mmap
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_BLOCK = 2**17  # stays in the processor's cache
_MOST_DIGITS = 20  # of an Int64 with a leading zero
_ZERO = ord("0")


def is_utf8(path: Path) -> bool:
    try:
        for block in _blocks(path):
            if block.max() > 127:
                block.tobytes().decode()
    except UnicodeDecodeError:
        return False
    return True


def count_byte(path: Path, character: str) -> int:
    return sum(int(np.count_nonzero(block == ord(character))) for block in _blocks(path))


def count_final_line_ends(path: Path) -> int:
    """Those after the last text, within the last kilobyte."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 1024, 0))
        tail = file.read()
    return tail.count(b"\n", len(tail.rstrip(b"\r\n")))


def has_zero_padded_integer(path: Path, delimiter: str) -> bool:
    """Whether some cell may be digits with a leading zero. Never a false no."""
    is_edge = np.zeros(256, dtype=np.bool_)
    is_edge[list(f'{delimiter}\n\r\t "'.encode())] = True
    for block in _blocks(path):
        before, zero, after = block[:-2], block[1:-1], block[2:]
        suspects = before <= ord(",")  # a cheap superset of the edges
        if delimiter > ",":
            suspects |= before == ord(delimiter)
        suspects &= zero == _ZERO
        suspects &= after >= _ZERO
        if not suspects.any():
            continue
        starts = np.flatnonzero(suspects)
        at = starts[is_edge[before[starts]] & _is_digit(after[starts])] + 2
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
    """Whole lines, with a line end before the first and after the last."""
    if not path.stat().st_size:
        return
    with path.open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)  # unmapped with its last view
    start = max(data.find(b"\n"), 0)
    yield np.frombuffer(b"\n" + data[:start] + b"\n", dtype=np.uint8)
    while (end := data.find(b"\n", start + _BLOCK)) > 0:
        yield np.frombuffer(data, dtype=np.uint8, count=end + 1 - start, offset=start)
        start = end
    yield np.frombuffer(data[start:] + b"\n", dtype=np.uint8)
