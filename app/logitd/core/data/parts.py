"""Values that live in parts: in memory here, on disk or on other machines in `logitd.datasets`.

Work goes to the parts, and only small results come back, always in the parts' order.
"""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import reduce
from typing import Any, Generic, Protocol, TypeVar

from logitd.common.pools import ahead
from logitd.core.data.rows import Block, MemoryRows, Sums, add_sums

T = TypeVar("T")
R = TypeVar("R")
Held = TypeVar("Held", covariant=True)

PartsProgress = Callable[[float], None]
PARTS_AT_ONCE = 2


class Parts(Protocol[Held]):
    """In each method, `each` are sequences with one more argument of `work` per part."""

    def __len__(self) -> int: ...

    def step(
        self,
        work: Callable[..., tuple[T, R]],
        *each: Sequence[Any],
        progress: PartsProgress | None = None,
        is_last_use: bool = False,
    ) -> tuple["Parts[T]", list[R]]:
        """Of the pair that `work` returns, the first stays where it is and the second comes back.

        With `is_last_use`, each of these parts may be dropped once its work is done, so none may be used again.
        """

    def sum(self, work: Callable[[Held], Sums]) -> Sums:
        """Added item by item, in an order that does not depend on who did the work."""

    def only(self, wanted: Sequence[bool]) -> "Parts[Held]": ...


def each_part(
    work: Callable[..., R], arguments: Sequence[tuple[Any, ...]], progress: PartsProgress | None = None
) -> list[R]:
    """Parts overlap, so that the cores have work while one of them is in Python or waits for the disk."""
    results = []
    with closing(ahead(lambda each: work(*each), arguments, "parts", PARTS_AT_ONCE)) as done:
        for result in done:
            results.append(result)
            if progress:
                progress(len(results) / len(arguments))
    return results


@dataclass(frozen=True)
class MemoryParts(Generic[T]):
    values: list[T]

    def __len__(self) -> int:
        return len(self.values)

    def step(
        self,
        work: Callable[..., tuple[Any, R]],
        *each: Sequence[Any],
        progress: PartsProgress | None = None,
        is_last_use: bool = False,
    ) -> tuple["MemoryParts[Any]", list[R]]:
        pairs = each_part(work, list(zip(self.values, *each, strict=True)), progress)
        return MemoryParts([pair[0] for pair in pairs]), [pair[1] for pair in pairs]

    def sum(self, work: Callable[[T], Sums]) -> Sums:
        return reduce(add_sums, map(work, self.values))

    def only(self, wanted: Sequence[bool]) -> "MemoryParts[T]":
        return MemoryParts([value for value, keep in zip(self.values, wanted, strict=True) if keep])


@dataclass(frozen=True)
class PartRows(Generic[T]):
    """`Rows` over parts, each of which holds a block. Within a part, threads share the work."""

    parts: Parts[T]
    block_of: Callable[[T], Block]
    n_rows: int

    def sum(self, work: Callable[[Block], Sums], min_rows: int = 1, width: int | None = None) -> Sums:
        block_of, n_rows = self.block_of, self.n_rows  # The work may be pickled, and the parts cannot be.

        def part_sum(part: T) -> Any:
            rows = MemoryRows(block_of(part))
            return rows.sum(work, min_rows, width) if rows.n_rows or not n_rows else ()

        return self.parts.sum(part_sum)  # type: ignore[no-any-return]
