"""What a dense term is, as a small expression of the inputs. NumPy, ONNX and SQL each interpret these once.

A value is NaN where its input is missing or unseen. An expression of one number is straight between its
corners, which lets SQL write all of a feature's terms as one CASE.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from logitd.core.arrays import Floats, Ints
from logitd.features.inputs import Inputs


class Expression:
    # Works out many expressions of this class at once, as (rows, expressions). It is given the values of
    # their operands, or the inputs if they have none, and then an array for each of their other fields.
    compute: ClassVar[Callable[..., Floats]]

    @property
    def operands(self) -> list["Expression"]:
        return [field for field in vars(self).values() if isinstance(field, Expression)]

    @property
    def leaf(self) -> "Expression":
        """The input that an expression of one input is of."""
        return self.operands[0].leaf if self.operands else self

    def corners(self) -> set[float]:
        """The inputs at which it bends."""
        return {corner for operand in self.operands for corner in operand.corners()}

    def outer_slopes(self) -> tuple[float, float]:
        """Below its first corner, and above its last."""
        return 0.0, 0.0

    def input_for(self, value: float) -> float:
        """The input at which it takes this value."""
        return self.operands[0].input_for(value) if self.operands else value


@dataclass(frozen=True)
class Number(Expression):
    slot: int

    @staticmethod
    def compute(inputs: Inputs, slots: Ints) -> Floats:
        return inputs.values[:, slots]

    def outer_slopes(self) -> tuple[float, float]:
        return 1.0, 1.0


@dataclass(frozen=True)
class IsLevel(Expression):
    slot: int
    level: int
    unseen: int  # the code of unseen levels

    @staticmethod
    def compute(inputs: Inputs, slots: Ints, levels: Ints, unseen: Ints) -> Floats:
        codes = inputs.codes[slots].T
        return np.where(codes == unseen, np.nan, codes == levels)


@dataclass(frozen=True)
class IsMissing(Expression):
    of: Expression

    @staticmethod
    def compute(values: Floats) -> Floats:
        return np.isnan(values).astype(np.float64)


@dataclass(frozen=True)
class Filled(Expression):
    of: Expression
    value: float  # in place of an unknown one

    @staticmethod
    def compute(values: Floats, fills: Floats) -> Floats:
        return np.where(np.isnan(values), fills, values)

    def outer_slopes(self) -> tuple[float, float]:
        return self.of.outer_slopes()


@dataclass(frozen=True)
class Centred(Expression):
    of: Expression
    center: float

    compute = staticmethod(np.subtract)

    def outer_slopes(self) -> tuple[float, float]:
        return self.of.outer_slopes()

    def input_for(self, value: float) -> float:
        return self.of.input_for(value + self.center)


@dataclass(frozen=True)
class Clip(Expression):
    """Either bound may be infinite."""

    of: Expression
    low: float
    high: float

    @staticmethod
    def compute(values: Floats, lows: Floats, highs: Floats) -> Floats:
        return np.minimum(np.maximum(values, lows), highs)

    def corners(self) -> set[float]:
        return self.of.corners() | {
            self.of.input_for(end) for end in (self.low, self.high) if np.isfinite(end)
        }

    def outer_slopes(self) -> tuple[float, float]:
        below, above = self.of.outer_slopes()
        return below if np.isinf(self.low) else 0.0, above if np.isinf(self.high) else 0.0


@dataclass(frozen=True)
class Ramp(Expression):
    """Rises from 0 at `low` to 1 at `high`."""

    of: Expression
    low: float
    high: float

    @staticmethod
    def compute(values: Floats, lows: Floats, highs: Floats) -> Floats:
        risen = values - lows
        risen /= highs - lows
        return risen.clip(0.0, 1.0, out=risen)

    def corners(self) -> set[float]:
        return self.of.corners() | {self.of.input_for(self.low), self.of.input_for(self.high)}

    def input_for(self, value: float) -> float:
        return self.of.input_for(self.low + value * (self.high - self.low))


@dataclass(frozen=True)
class Product(Expression):
    first: Expression
    second: Expression

    compute = staticmethod(np.multiply)


class Step(NamedTuple):
    """Expressions of one class, which are worked out together."""

    operation: type[Expression]
    operands: list["Plan"]
    constants: list[NDArray[Any]]


class Plan(NamedTuple):
    """Any expressions, grouped so that their cost in calls is per class and not per expression."""

    steps: list[Step]
    order: Ints | None  # each expression's column among those of all steps, unless that is its own place

    @classmethod
    def of(cls, expressions: Sequence[Expression]) -> "Plan":
        groups: dict[type[Expression], list[Expression]] = defaultdict(list)
        for expression in dict.fromkeys(expressions):
            groups[type(expression)].append(expression)
        steps = []
        for operation, group in groups.items():
            fields = list(zip(*(vars(expression).values() for expression in group), strict=True))
            operands = [cls.of(field) for field in fields if isinstance(field[0], Expression)]
            steps.append(Step(operation, operands, [np.array(field) for field in fields[len(operands) :]]))
        computed = [expression for group in groups.values() for expression in group]
        if computed == list(expressions):
            return cls(steps, None)
        columns = {expression: column for column, expression in enumerate(computed)}
        return cls(steps, np.array([columns[expression] for expression in expressions]))

    def __call__(self, inputs: Inputs) -> Floats:
        """(rows, expressions), in a new array."""
        parts = []
        for operation, operands, constants in self.steps:
            given: Sequence[object] = [plan(inputs) for plan in operands] if operands else [inputs]
            parts.append(operation.compute(*given, *constants))
        values = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
        return values if self.order is None else values[:, self.order]
