"""How each feature, and each pair of features, moves the log-odds from the average training row."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from logitd.core.arrays import Floats, Ints
from logitd.core.inference.contrasts import Contrast, LevelContrast
from logitd.features.expressions import Plan
from logitd.features.feature import UsualValues
from logitd.features.inputs import Inputs
from logitd.features.lookup import Lookup
from logitd.model.model import Model
from logitd.model.record import Record
from logitd.model.reports.drift import Profile
from logitd.model.reports.views import View, per_term
from logitd.model.reports.words import strongest_terms

_MOST_PAIRS = 30


class Panel(NamedTuple):
    """One chart's worth of effects. With two axes its points are a grid, row by row."""

    owners: tuple[int, ...]
    names: list[str]  # of each axis
    shown: list[Sequence[float | str]]  # on each axis
    contrast: Contrast


def effects(record: Record) -> View:
    model, features = record.model, record.model.encoding.features
    panels = Panels(model, record.report.profile)
    singles, start, views = panels.of_one_axis(), 0, list[View]()
    errors = record.effect_errors  # side by side, for these points as they were in training
    if errors is not None and errors.shape[1] != sum(len(panel.shown[0]) for panel in singles):
        errors = None
    for panel in singles:
        values, points = panel.contrast.of(model.theta), slice(start, start := start + len(panel.shown[0]))
        views.append(
            {"name": panel.names[0], "values": panel.shown[0], "effects": per_term(values)}
            | {"errors": None if errors is None else per_term(errors[:, points]), "span": _span(values)}
        )
    for view, feature, usual in zip(views, features, panels.usual, strict=False):
        view |= {"kind": feature.kind, "takes": feature.takes, "typical": usual.typical, "cycles": []}
    for index, feature in zip(model.encoding.numeric_indexes, model.encoding.numeric, strict=True):
        if feature.has_gaps:
            views[index]["missing"] = per_term(panels.contrast(index, np.array([np.nan])).of(model.theta))[0]
    for view, panel in zip(views[len(features) :], singles[len(features) :], strict=True):
        views[panel.owners[0]]["cycles"].append(view)

    for slot, index in enumerate(model.encoding.sparse_indexes):
        views[index]["strongest"] = strongest_terms(model, slot)
        views[index]["span"] = _span(model.sparse_theta[:, model.encoding.sparse_spans[slot]])

    pairs: list[View] = []
    for panel in panels.of_two_axes():
        values = panel.contrast.of(model.theta)
        rows = [per_term(row) for row in np.split(values, len(panel.shown[0]), axis=1)]
        pairs.append({"names": panel.names, "values": panel.shown, "effects": rows, "span": _span(values)})
    pairs.sort(key=lambda pair: -pair["span"])
    return {"classes": model.target.classes, "features": views[: len(features)], "pairs": pairs[:_MOST_PAIRS]}


def _span(values: Floats) -> float:
    return float(np.ptp(values, axis=1).max()) if values.size else 0.0


class Panels:
    def __init__(self, model: Model, profile: Profile | None) -> None:
        self._model, self._encoding = model, model.encoding
        encoding = model.encoding
        self._dense: dict[tuple[int, ...], list[int]] = defaultdict(list)  # positions of terms, by owners
        # Those that are not centred also hold a part of each factor's own effect.
        self._products = set[int]()
        corners = [set[float]() for _ in encoding.features]
        for position, (term, owners) in enumerate(encoding.owned_terms):
            owners = tuple(sorted(set(owners)))
            self._dense[owners].append(position)
            if term.split and len(owners) > 1:
                self._products.add(position)
                for owner in owners:
                    self._dense[owner,].append(position)
            if len(owners) == 1:
                corners[owners[0]] |= term.expression.corners()
        self._spans = encoding.layout.level_spans[len(encoding.levelled) :]
        self._lookups: dict[int, list[tuple[Lookup, slice]]] = defaultdict(list)  # of a feature's own value
        for lookup, span in zip(encoding.lookups, self._spans, strict=True):
            if len(lookup.axes) == 1 and not (axis := lookup.axes[0]).period:
                self._lookups[axis.feature].append((lookup, span))
                corners[axis.feature] |= axis.usual_inputs(np.array(lookup.shares))
        numbers = []
        for slot, (index, feature) in enumerate(zip(encoding.numeric_indexes, encoding.numeric, strict=True)):
            deciles = profile.numbers[slot].edges if profile else []
            mean = (
                (feature.extent.mean if feature.extent else 0.0) if encoding.binnings else model.means[slot]
            )
            numbers.append(feature.usual_values(deciles, corners[index], float(mean)))
        levels, sparse = (
            [f.usual_values([], set(), 0.0) for f in each] for each in (encoding.categorical, encoding.sparse)
        )
        self.usual: list[UsualValues] = encoding.by_feature(numbers, levels, sparse)

    def of_one_axis(self) -> list[Panel]:
        """One for each feature, and then those of dates' cycles."""
        features = (
            Panel((index,), [name], [usual.shown], self.contrast(index, np.array(usual.inputs)))
            for index, (name, usual) in enumerate(zip(self._encoding.names, self.usual, strict=True))
        )
        return [*features, *self._of_lookups(1)]

    def of_two_axes(self) -> Iterator[Panel]:
        yield from self._of_lookups(2)
        for owners in [owners for owners in self._dense if len(owners) == 2]:
            first, second = (self.usual[owner] for owner in owners)
            grid = np.repeat(first.inputs, len(second.inputs)), np.tile(second.inputs, len(first.inputs))
            names = [self._encoding.names[owner] for owner in owners]
            yield Panel(owners, names, [first.shown, second.shown], self._of_dense_terms(owners, grid))

    def contrast(self, index: int, inputs: NDArray[Any]) -> Contrast:
        """A feature's own effect at these numbers or codes."""
        encoding = self._encoding
        contrast = self._of_dense_terms((index,), [inputs])
        if 0 <= encoding.places[index] - len(encoding.numeric) < len(encoding.levelled):
            slot = encoding.slots[index]
            contrast.levels.append(
                LevelContrast(encoding.level_spans[slot], inputs, np.array(encoding.coded[slot][0]))
            )
        for lookup, span in self._lookups[index]:
            contrast.levels.append(
                LevelContrast(span, lookup.axes[0].positions(inputs), np.array(lookup.shares))
            )
        return contrast

    def _of_dense_terms(self, owners: tuple[int, ...], columns: Sequence[Floats]) -> Contrast:
        positions, n_points = np.array(self._dense.get(owners, []), np.intp), len(columns[0])
        if not len(positions):
            return Contrast(positions, np.empty((n_points, 0)), [])
        encoding, known = self._encoding, dict(zip(owners, columns, strict=True))
        plan = Plan.of([encoding.dense_terms[position].expression for position in positions])

        def given(*chosen: int) -> Floats:
            """The terms where only these features are known."""
            unseen = np.array([feature.unseen for feature in encoding.categorical], np.intp)
            inputs = Inputs(
                np.full((n_points, len(encoding.numeric)), np.nan), unseen[:, None].repeat(n_points, 1), []
            )
            for owner in chosen:
                is_numeric = encoding.places[owner] < len(encoding.numeric)
                (inputs.values.T if is_numeric else inputs.codes)[encoding.slots[owner]] = known[owner]
            return plan(inputs)

        means = self._model.means[positions]
        if (is_product := np.isin(positions, list(self._products))).any():
            others = given() if len(known) == 1 else sum(map(given, known)) - given()
            means = np.where(is_product, others, means)
        return Contrast(1 + positions, np.nan_to_num(given(*known) - means), [])

    def _of_lookups(self, n_axes: int) -> Iterator[Panel]:
        for lookup, span in zip(self._encoding.lookups, self._spans, strict=True):
            if len(lookup.axes) != n_axes or (n_axes == 1 and not lookup.axes[0].period):
                continue
            positions: list[Ints] = lookup.shown_positions()
            features = [self._encoding.features[owner] for owner in lookup.owners]
            names = [axis.name(feature) for axis, feature in zip(lookup.axes, features, strict=True)]
            labels = [axis.labels(feature) for axis, feature in zip(lookup.axes, features, strict=True)]
            shown: list[Sequence[float | str]] = [
                [each[at] for at in chosen] for each, chosen in zip(labels, positions, strict=True)
            ]
            codes = lookup.codes([each.ravel() for each in np.meshgrid(*positions, indexing="ij")])
            cells = [LevelContrast(span, codes, np.array(lookup.shares))]
            yield Panel(lookup.owners, names, shown, Contrast(codes[:0], np.empty((len(codes), 0)), cells))
