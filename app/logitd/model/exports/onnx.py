"""A model as an ONNX graph. It computes in float64, as float32 rounds a Unix time to two minutes."""

from collections.abc import Sequence
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np
import orjson
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from logitd import __version__
from logitd.model.encoding import Encoding, Factor
from logitd.model.exports.labels import class_array
from logitd.model.exports.spellings import level_codes
from logitd.model.features import CategoricalFeature, Feature
from logitd.model.model import Model, Target
from logitd.table.values.notation import Notation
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

    def _constant(self, value: Any) -> str:
        name = _unused(f"constant_{len(self.constants)}", self._taken)
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def to_onnx(model: Model, name: str) -> bytes:
    features, target = model.encoding.features, model.target
    taken = {feature.name for feature in features} | set(_OUTPUTS)
    names = [_input_name(feature, taken) for feature in features]
    graph = _Graph(names)
    probabilities = _probabilities(graph, _scores(graph, model, names), target)
    classes = class_array(target)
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
    if isinstance(feature, CategoricalFeature):
        return helper.make_tensor_value_info(name, TensorProto.STRING, ["rows", 1], "Text, empty if missing.")
    what = "Days since 1970-01-01 UTC" if feature.is_date else "A number"
    if feature.notation and feature.notation.unit in CLOCKS:
        what = "Seconds"
    return helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["rows", 1], f"{what}, NaN if missing.")


def _scores(graph: _Graph, model: Model, names: list[str]) -> str:
    """(rows, outputs)"""
    encoding, parts = model.encoding, []
    numeric: dict[str, Sequence[float]] = {}
    codes = []
    for name, feature, notation in zip(
        names, encoding.features, encoding.notations(model.spelling), strict=True
    ):
        if isinstance(feature, CategoricalFeature):
            codes.append(_codes(graph, name, feature, notation))
        else:
            numeric[name] = () if feature.is_date else sorted(notation.missing_numbers)
    if encoding.layout.n_dense:
        dense = _dense(graph, encoding, _values(graph, model, numeric) if numeric else "", codes)
        parts.append(graph("MatMul", dense, model.theta[:, 1 : 1 + encoding.layout.n_dense].T))
    for own, effects in zip(codes, model.level_effects, strict=True):
        parts.append(graph("Flatten", graph("Gather", effects.T, own)))
    return graph("Sum", *parts, model.theta[:, 0])


def _codes(graph: _Graph, text: str, feature: CategoricalFeature, notation: Notation) -> str:
    """(rows, 1)"""
    codes = level_codes(feature, notation)
    if notation.merge_levels:  # ONNX cannot trim
        codes = {f.format(text): code for text, code in codes.items() for f in (" {}", "{} ", " {} ")} | codes
    table: dict[str, Any] = {"keys_strings": list(codes), "values_int64s": list(codes.values())}
    return graph("LabelEncoder", text, domain=_ML, default_int64=feature.unseen, **table)


def _values(graph: _Graph, model: Model, markers: dict[str, Sequence[float]]) -> str:
    """(rows, numeric features), clipped, and NaN where missing. `markers` are those of gaps, by input."""
    values, features = graph("Concat", *markers, axis=1), model.encoding.numeric
    for one_of_each in zip_longest(*markers.values(), fillvalue=np.nan):
        values = graph("Where", graph("Equal", values, one_of_each), np.nan, values)
    if any(feature.clip for feature in features):
        values = graph.clip(values, *np.array([f.clip or (-np.inf, np.inf) for f in features]).T)
    return values


def _dense(graph: _Graph, encoding: Encoding, values: str, codes: list[str]) -> str:
    """As `Encoding.dense`."""

    def factor_values(factor: Factor) -> str:
        feature, slot = encoding.features[factor.feature], encoding.slots[factor.feature]
        if not isinstance(feature, CategoricalFeature):
            return graph("Sub", graph.columns(values, [slot]), factor.center)
        by_code = np.append(np.arange(feature.unseen) == factor.level, np.nan) - factor.center
        return graph("Gather", by_code, codes[slot])

    groups = [values] if values else []
    if gaps := [slot for slot, feature in enumerate(encoding.numeric) if feature.has_gaps]:
        groups.append(graph("Cast", graph("IsNaN", graph.columns(values, gaps)), to=TensorProto.DOUBLE))
    if ramps := [(slot, *ends) for slot, f in enumerate(encoding.numeric) for ends in pairwise(f.knots)]:
        slots, lows, highs = np.array(ramps).T
        risen = graph("Sub", graph.columns(values, slots), lows)
        groups.append(graph.clip(graph("Div", risen, highs - lows), 0.0, 1.0))
    factors = {factor: factor_values(factor) for factor in dict.fromkeys(sum(encoding.products, ()))}
    groups += [graph("Mul", factors[first], factors[second]) for first, second in encoding.products]
    dense = graph("Concat", *groups, axis=1)
    return graph("Where", graph("IsNaN", dense), encoding.means, dense)


def _probabilities(graph: _Graph, scores: str, target: Target) -> str:
    """(rows, classes). Softmax is the one operator here that is exact in both tails."""
    if len(target.classes) == 2:
        scores = graph("Mul", scores, [0.0, 1.0])
    elif target.one_vs_rest:  # the log of the sigmoid
        tail = graph("Log", graph("Add", graph("Exp", graph("Neg", graph("Abs", scores))), 1.0))
        scores = graph("Sub", graph("Min", scores, 0.0), tail)
    return graph("Softmax", scores, axis=1, output="probabilities")


def _decisions(graph: _Graph, probabilities: str, target: Target) -> str:
    if target.threshold is not None:
        above = graph("Greater", graph.columns(probabilities, 1), target.threshold)
        return graph("Cast", above, to=TensorProto.INT64)
    if target.class_weights:
        probabilities = graph("Mul", probabilities, target.class_weights)
    return graph("ArgMax", probabilities, axis=1, keepdims=0)
