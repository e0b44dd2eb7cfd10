"""How much of a Newton step to take. Nearly always all of it, for one pass.

Far out, a row's loss is an exponential tail on one side and a wall on the other. Newton's step is much
too short in the tail, and does not see the wall coming.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.objective import Objective

NOISE = 1e-13  # relative rounding error of the objective
_MOST_TRIALS = 50
LONGEST = 1024.0  # steps; each adds about 1 to the margin of a row in the tail


class Trial(NamedTuple):
    length: float  # as a share of the step
    x: Floats
    value: float
    gradient: Floats
    slope: float  # of the objective along the step


def line_search(
    objective: Objective, x: Floats, value: float, step: Floats, decrement: float, stretch: bool
) -> Trial | None:
    """A point where the objective has fallen enough (Armijo), or None. `stretch` allows more than one step."""

    def attempt(length: float) -> Trial:
        point = x + (step if length == 1 else length * step)
        trial, gradient = objective.evaluate(point)
        slope = float(gradient.dot(step))
        if objective.l1 is not None:
            slope += float(objective.l1.dot(np.where(point == 0, np.abs(step), np.sign(point) * step)))
        return Trial(length, point, trial, gradient, slope)

    def is_lower(trial: Trial) -> bool:
        return trial.value <= value - 1e-4 * trial.length * abs(decrement) + NOISE * abs(value)

    longest = LONGEST
    if stretch or step.dot(step) > 30**2:  # with no curvature left, the step can be absurdly long
        longest = min(longest, max(30.0, 2 * float(np.abs(x).max())) / float(np.abs(step).max() or 1.0))
    trial = attempt(min(1.0, longest))
    if not is_lower(trial):
        return _shorten(attempt, is_lower, Trial(0.0, x, value, step, -abs(decrement)), trial)
    if stretch and trial.slope < -0.2 * abs(decrement):
        while 2 * trial.length <= longest:
            longer = attempt(2 * trial.length)
            if not (longer.slope < 0 and is_lower(longer)):
                break
            trial = longer
    return trial


def _shorten(
    attempt: Callable[[float], Trial], is_lower: Callable[[Trial], bool], start: Trial, long: Trial
) -> Trial | None:
    """Narrows the gap between a length that is too short and one that is too long (Wolfe's conditions).
    To stop short of a wall would leave the next step as blind to it as this one."""
    short = start
    for _ in range(_MOST_TRIALS):
        gap = long.length - short.length
        rise = long.value - short.value
        if short is start:  # the lowest point of a parabola
            share = -short.slope * gap / (2 * (rise - short.slope * gap) or 1.0)
            share = min(0.5, share) if share > 0.1 else 0.1
        else:  # just before the two tangents meet, which is where the wall begins
            share = (long.slope - rise / gap) / (long.slope - short.slope or 1.0)
            share = max(0.5, share - 0.5 * (1 - share)) if 0 < share < 1 else 0.5
        length = short.length + share * gap
        if not short.length < length < long.length:
            break
        trial = attempt(length)
        if not is_lower(trial):
            long = trial
        elif trial.slope < 0.9 * start.slope:
            short = trial
        else:
            return trial
    return short if short.value < start.value else None
