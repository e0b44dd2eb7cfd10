"""JSON whose bulk is numbers, parsed straight into arrays. Making a Python float of each takes thrice as long."""

import sys
from collections.abc import Iterable, Sized
from contextlib import suppress
from typing import Any, cast

import numpy as np

from logitd.api.http.json_body import parse_json

if sys.version_info < (3, 14):  # pysimdjson has no later builds
    import simdjson

    _KEPT = simdjson.Parser()  # for the event loop's thread only

_FEWEST_BYTES, _FEWEST_NUMBERS, _MOST_QUOTES, _MOST_KEYS = 4096, 64, 200, 100
_KEPT_BYTES = 2**22


def parse_with_arrays(body: bytes) -> Any:
    """As `parse_json`, but a long list of numbers, or of equal rows of them, may come as a float64 array."""
    is_mostly_numbers = len(body) >= _FEWEST_BYTES and body.count(b'"', 0, _FEWEST_BYTES) <= _MOST_QUOTES
    if is_mostly_numbers and sys.version_info < (3, 14):
        # Whatever is unusual is left to the parser that can say what is wrong with it.
        with suppress(ValueError, TypeError, RuntimeError):
            value, n_lists = _convert(_parser(len(body)).parse(body))
            # `as_buffer` flattens any nesting, so every bracket must be accounted for.
            if n_lists == np.count_nonzero(np.frombuffer(body, np.uint8) == ord("[")):
                return value
    return parse_json(body)


def _parser(size: int) -> Any:
    """A parser keeps its buffers, which saves a quarter of the time, but they are many times the body."""
    return _KEPT if size <= _KEPT_BYTES else simdjson.Parser()


def _convert(node: Any) -> tuple[Any, int]:
    """The value, and how many lists it takes to write it."""
    if isinstance(node, simdjson.Object):
        if len(node) > _MOST_KEYS:
            raise ValueError("each key is found by a search from the first")
        members = {key: _convert(node[key]) for key in node}
        if len(members) < len(node):
            raise ValueError("a repeated key")
        return {key: value for key, (value, _) in members.items()}, sum(n for _, n in members.values())
    if not isinstance(node, simdjson.Array):
        return node, 0
    if (length := len(node)) < _FEWEST_NUMBERS and not (length and isinstance(node[0], simdjson.Array)):
        items = [_convert(item) for item in node]
        return [value for value, _ in items], 1 + sum(n for _, n in items)
    numbers = np.frombuffer(node.as_buffer(of_type="d"))
    if max(numbers.max(), -numbers.min()) >= 2**53:
        raise ValueError("a whole number may have lost digits")
    if not isinstance(node[0], simdjson.Array):
        return numbers, 1
    [width] = set(map(len, cast(Iterable[Sized], node)))
    return numbers.reshape(length, width), 1 + length
