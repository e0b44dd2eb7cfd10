"""A model as an ONNX graph. It computes in float64, as float32 rounds a Unix time to two minutes."""

from collections.abc import Callable
from itertools import zip_longest
from typing import Any

import numpy as np
import orjson
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from logitd import __version__
from logitd.core.arrays import Ints
from logitd.core.families.family import Binary, OneVsRest
from logitd.features.axes import HALF_SECOND
from logitd.features.categorical import CategoricalFeature
from logitd.features.encoding import Encoding
from logitd.features.expressions import (
    Centred,
    Clip,
    Expression,
    Filled,
    IsLevel,
    IsMissing,
    Number,
    Plan,
    Product,
    Ramp,
)
from logitd.features.feature import Feature
from logitd.model.exports.spellings import level_codes
from logitd.model.model import Model
from logitd.model.target import Target
from logitd.table.values.units import CLOCKS

_OUTPUTS = ("label", "probabilities")
_ML = "ai.onnx.ml"
_OPSETS = [helper.make_opsetid("", 15), helper.make_opsetid(_ML, 2)]  # old, so that most runtimes load it
_IR_VERSION = 8


class _Graph:
    """Values are known by name. Any other argument of an operator becomes a constant."""

    def __init__(self, input_names: list[str]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._taken = {*input_names, *_OUTPUTS}

    def __call__(self, operator: str, *arguments: Any, output: str | None = None, **attributes: Any) -> str:
        inputs = [value if isinstance(value, str) else self._constant(value) for value in arguments]
        output = output or _unused(f"{operator}_{len(self.nodes)}", self._taken)
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def columns(self, matrix: str, positions: Any) -> str:
        return self("Gather", matrix, np.array(positions, np.int64), axis=1)

    def clip(self, values: str, lows: Any, highs: Any) -> str:
        """Keeps NaN, which Clip, Min and Max need not."""
        raised = self("Where", self("Less", values, lows), lows, values)
        return self("Where", self("Greater", values, highs), highs, raised)

    def search(self, edges: list[float], values: str) -> str:
        """How many of the edges each value has reached, by bisection. NaN reaches all."""
        n_halvings = len(edges).bit_length()
        padded = self._constant([-np.inf, *edges, *[np.inf] * (2**n_halvings - 1 - len(edges))])
        count = self._constant(np.int64(0))
        for power in reversed(range(n_halvings)):
            further = self("Add", count, np.int64(2**power))
            count = self("Where", self("Less", values, self("Gather", padded, further)), count, further)
        return self("Min", count, np.int64(len(edges)))

    def _constant(self, value: Any) -> str:
        name = _unused(f"constant_{len(self.constants)}", self._taken)
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def to_onnx(model: Model, name: str) -> bytes:
    model.require_dense("ONNX")
    features, target = model.encoding.features, model.target
    taken = {feature.name for feature in features} | set(_OUTPUTS)
    names = [_input_name(feature, taken) for feature in features]
    graph = _Graph(names)
    probabilities = _probabilities(graph, _scores(graph, model, names), model)
    classes = target.class_array
    graph("Gather", classes, _decisions(graph, probabilities, target), output="label")

    outputs = [
        helper.make_tensor_value_info("label", helper.np_dtype_to_tensor_dtype(classes.dtype), ["rows"]),
        helper.make_tensor_value_info("probabilities", TensorProto.DOUBLE, ["rows", len(classes)]),
    ]
    inputs = list(map(_input, names, features))
    proto = helper.make_model(
        helper.make_graph(graph.nodes, name, inputs, outputs, graph.constants),
        opset_imports=_OPSETS,
        ir_version=_IR_VERSION,
        producer_name="logitd",
        producer_version=__version__,
    )
    classes_as_json = orjson.dumps(classes.tolist()).decode()
    helper.set_model_props(proto, {"model": name, "target": target.name, "classes": classes_as_json})
    return bytes(proto.SerializeToString())


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def _input_name(feature: Feature, taken: set[str]) -> str:
    """Inputs and outputs share one namespace, and runtimes end a name at a NUL."""
    if feature.name in _OUTPUTS or "\0" in feature.name:
        return _unused(feature.name.replace("\0", "_"), taken)
    return feature.name


def _input(name: str, feature: Feature) -> ValueInfoProto:
    number = "Seconds" if feature.notation.unit in CLOCKS else "A number"
    datatype, text = {
        "levels": (TensorProto.STRING, "Text, empty if missing."),
        "dates": (TensorProto.DOUBLE, "Days since 1970-01-01 UTC, NaN if missing."),
        "numbers": (TensorProto.DOUBLE, f"{number}, NaN if missing."),
    }[feature.takes]
    return helper.make_tensor_value_info(name, datatype, ["rows", 1], text)


def _scores(graph: _Graph, model: Model, names: list[str]) -> str:
    """(rows, outputs)"""
    encoding = model.encoding
    texts = [names[index] for index in encoding.categorical_indexes]
    codes = [_codes(graph, text, feature) for text, feature in zip(texts, encoding.categorical, strict=True)]
    values = _values(graph, encoding, names) if encoding.numeric else ""
    coded = codes[: len(encoding.levelled)] + _lookup_codes(graph, encoding, values, codes)
    parts = [
        graph("Flatten", graph("Gather", effects.T, column))
        for column, effects in zip(coded, model.level_effects, strict=True)
    ]
    if encoding.layout.n_dense:
        dense = _computed(graph, encoding.plan, values, codes) if encoding.plan else values
        dense = graph("Where", graph("IsNaN", dense), model.means, dense)
        parts.insert(0, graph("MatMul", dense, model.theta[:, 1 : 1 + encoding.layout.n_dense].T))
    return graph("Sum", *parts, model.theta[:, 0])


def _codes(graph: _Graph, text: str, feature: CategoricalFeature) -> str:
    """(rows, 1)"""
    codes = level_codes(feature)
    if feature.notation.merge_levels:  # ONNX cannot trim
        codes = {
            pad.format(key): code for key, code in codes.items() for pad in (" {}", "{} ", " {} ")
        } | codes
    table: dict[str, Any] = {"keys_strings": list(codes), "values_int64s": list(codes.values())}
    return graph("LabelEncoder", text, domain=_ML, default_int64=feature.unseen, **table)


def _values(graph: _Graph, encoding: Encoding, names: list[str]) -> str:
    """(rows, numeric features), NaN where missing."""
    values = graph("Concat", *(names[index] for index in encoding.numeric_indexes), axis=1)
    markers = [sorted(f.notation.missing_numbers) if f.takes == "numbers" else [] for f in encoding.numeric]
    for one_of_each in zip_longest(*markers, fillvalue=np.nan):
        values = graph("Where", graph("Equal", values, one_of_each), np.nan, values)
    return values


def _computed(graph: _Graph, plan: Plan, values: str, codes: list[str]) -> str:
    """As calling the plan."""

    def is_level(slots: Ints, levels: Ints, unseen: Ints) -> str:
        columns = graph("Concat", *(codes[slot] for slot in slots), axis=1)
        marks = graph("Cast", graph("Equal", columns, levels), to=TensorProto.DOUBLE)
        return graph("Where", graph("Equal", columns, unseen), np.nan, marks)

    operations: dict[type[Expression], Callable[..., str]] = {
        Number: lambda slots: graph.columns(values, slots),
        IsLevel: is_level,
        IsMissing: lambda of: graph("Cast", graph("IsNaN", of), to=TensorProto.DOUBLE),
        Filled: lambda of, fills: graph("Where", graph("IsNaN", of), fills.astype(np.float64), of),
        Centred: lambda of, centers: graph("Sub", of, centers.astype(np.float64)),
        Clip: lambda of, lows, highs: graph.clip(of, lows.astype(np.float64), highs.astype(np.float64)),
        Ramp: lambda of, lows, highs: graph.clip(
            graph("Div", graph("Sub", of, lows), highs - lows), 0.0, 1.0
        ),
        Product: lambda first, second: graph("Mul", first, second),
    }
    parts = [
        operations[operation](*(_computed(graph, operand, values, codes) for operand in operands), *constants)
        for operation, operands, constants in plan.steps
    ]
    joined = graph("Concat", *parts, axis=1)
    return joined if plan.order is None else graph.columns(joined, plan.order)


def _lookup_codes(graph: _Graph, encoding: Encoding, values: str, codes: list[str]) -> list[str]:
    """(rows, 1) for each lookup."""
    reader, positions, found = encoding.lookup_reader, [], []
    for axis in reader.axes:
        (edges, by_step), slot = axis.steps(), encoding.slots[axis.feature]
        step = codes[slot] if axis.feature in encoding.categorical_indexes else None
        if step is None:
            column = graph.columns(values, [slot])
            if period := float(axis.period or 0):
                column = graph("Add", column, HALF_SECOND)
                column = graph(
                    "Sub", column, graph("Mul", graph("Floor", graph("Div", column, period)), period)
                )
            step = graph.search(edges, column)
        positions.append(graph("Gather", np.array(by_step, np.int64), step))
    for lookup, places in zip(encoding.lookups, reader.places, strict=True):
        code = positions[places[0]]
        if len(places) == 2:
            first, second = lookup.listed_positions()
            stride = np.int64(lookup.stride + 1)
            table = {"keys_int64s": first * stride + second, "values_int64s": lookup.codes([first, second])}
            key = graph("Add", graph("Mul", code, stride), positions[places[1]])
            lists: dict[str, Any] = {name: array.tolist() for name, array in table.items()}
            code = graph("LabelEncoder", key, domain=_ML, default_int64=lookup.size - 1, **lists)
        found.append(code)
    return found


def _probabilities(graph: _Graph, scores: str, model: Model) -> str:
    """(rows, classes). Softmax is the one operator here that is exact in both tails."""
    if isinstance(model.target.family, Binary):
        scores = graph("Mul", scores, [0.0, 1.0])
    elif isinstance(model.target.family, OneVsRest):
        scores = _log_sigmoid(graph, scores)
    elif model.cuts:  # as in core/families/ordinal.py
        low, high = np.array([-np.inf, *model.cuts]), np.array([*model.cuts, np.inf])
        sides = (_log_sigmoid(graph, graph("Sub", *pair)) for pair in ((scores, low), (high, scores)))
        scores = graph("Sum", *sides, np.log(-np.expm1(low - high)))
    return graph("Softmax", scores, axis=1, output="probabilities")


def _log_sigmoid(graph: _Graph, scores: str) -> str:
    tail = graph("Log", graph("Add", graph("Exp", graph("Neg", graph("Abs", scores))), 1.0))
    return graph("Sub", graph("Min", scores, 0.0), tail)


def _decisions(graph: _Graph, probabilities: str, target: Target) -> str:
    if target.threshold is not None:
        above = graph("Greater", graph.columns(probabilities, 1), target.threshold)
        return graph("Cast", above, to=TensorProto.INT64)
    if target.class_weights:
        probabilities = graph("Mul", probabilities, target.class_weights)
    return graph("ArgMax", probabilities, axis=1, keepdims=0)
