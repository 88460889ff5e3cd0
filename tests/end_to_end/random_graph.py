"""Seeded random ONNX graphs, with the sizes and mixes of operators that steer the compiler."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

SIZES = (1, 1, 2, 3, 4, 5, 7, 8, 12, 13, 16, 17, 24, 31, 32, 48, 64, 67, 100, 130, 257, 1100, 70001)
MAX_PRODUCTS = 8_000_000  # In one contraction, which the interpreter takes one at a time.
INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
# "special" has NaN and infinities among its inputs, and "empty" has a size of 0.
KINDS = ("plain",) * 7 + ("special", "special", "integer", "integer", "empty", "float16", "float64")


@dataclass(frozen=True)
class Value:
    name: str
    shape: tuple[int, ...]

    @property
    def rank(self) -> int:
        return len(self.shape)


def replaced(shape: Sequence[int], axis: int, *sizes: int) -> tuple[int, ...]:
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def count(shape: Sequence[int]) -> int:
    """The number of elements, were no axis empty."""
    return math.prod(max(size, 1) for size in shape)


class RandomGraph:
    """Each step extends the graph from one value, or returns None if it does not apply. The steps
    named `add_` suit any element type, and those named `float_` and `integer_` only theirs.

    Floats stay near 1 in size, so one tolerance serves most graphs. Integers take any value.
    """

    def __init__(self, seed: int, kinds: tuple[str, ...] = KINDS) -> None:
        self.rng = np.random.default_rng(seed)
        self.kind = self.pick(kinds)
        types = {"integer": self.pick(INTEGERS), "float16": "float16", "float64": "float64"}
        self.dtype = np.dtype(types.get(self.kind, "float32"))
        self.opset = self.pick((11, 13, 18, 18)) if self.kind == "plain" else 18
        self.most = self.pick((400_000, 30_000, 30_000, 3000))  # Elements in a tensor, roughly.
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.feeds: dict[str, np.ndarray] = {}
        self.symbolic = {n for n in (0, *SIZES) if self.chance(0.3)} if self.chance(0.5) else set()
        self.values = [self.input(self.shape())]
        family = "integer_" if self.kind == "integer" else "float_"
        steps = [getattr(self, name) for name in dir(self) if name.startswith(("add_", family))]
        unary = getattr(self, family + "unary")
        # A few kinds at a time, so that their interplay gets deep.
        steps = [self.pick(steps) for _ in range(6)] + [unary, self.add_binary]
        for _ in range(self.rng.integers(2, 14)):
            source = self.values[-1] if self.chance(0.8) else self.pick(self.values)
            result = self.pick(steps)(source)
            if result and count(result.shape) <= 4 * self.most:
                self.values.append(result)
        self.values.append(unary(self.values[-1]))
        # An output may be an input, or the same tensor as another.
        self.outputs = [value for value in self.values[:-1] if self.chance(0.15)] + self.values[-1:]
        if self.chance(0.1):
            self.outputs.append(self.node("Identity", [self.pick(self.outputs)], ()))

    def model(self) -> onnx.ModelProto:
        outputs = [helper.make_tensor_value_info(x.name, self.code, None) for x in self.outputs]
        graph = helper.make_graph(self.nodes, "random", self.inputs, outputs, self.weights)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def other_feeds(self) -> dict[str, np.ndarray]:
        """A call with other values for the sizes that may vary. The model may well refuse it."""
        sizes = {size: self.pick((size, 0, 1, self.size(size))) for size in sorted(self.symbolic)}
        return {
            name: self.numbers([sizes.get(size, size) for size in array.shape])
            for name, array in self.feeds.items()
        }

    @property
    def code(self) -> int:
        return helper.np_dtype_to_tensor_dtype(self.dtype)

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def pick(self, choices: Sequence):
        return choices[self.rng.integers(len(choices))]

    def size(self, most: float) -> int:
        return self.pick([size for size in SIZES if size <= max(most, 1)])

    def shape(self) -> tuple[int, ...]:
        shape: list[int] = []
        for _ in range(self.pick((1, 2, 2, 3, 3, 4, 4, 4))):
            shape.append(self.size(self.most / count(shape)))
        if self.kind == "empty":
            shape[self.pick((0, -1))] = 0
        return tuple(int(size) for size in self.rng.permutation(shape))

    def axis(self, x: Value) -> int:
        return int(self.rng.integers(x.rank))

    def numbers(self, shape: Sequence[int], scale: float = 1) -> np.ndarray:
        if self.kind != "integer":
            return np.asarray(self.rng.standard_normal(shape) * scale, self.dtype)
        least, most = np.iinfo(self.dtype).min, np.iinfo(self.dtype).max
        anything = self.rng.integers(least, most, shape, self.dtype, endpoint=True)
        edges = self.rng.choice(np.array([least, most, 0, 1, 2], self.dtype), shape)
        return np.where(self.rng.random(shape) < 0.3, edges, anything)

    def input(self, shape: Sequence[int]) -> Value:
        name = f"input_{len(self.inputs)}"
        dims = [f"n{size}" if size in self.symbolic else size for size in shape]
        self.inputs.append(helper.make_tensor_value_info(name, self.code, dims))
        self.feeds[name] = self.numbers(shape)
        if self.kind == "special":
            places = self.rng.integers(math.prod(shape), size=self.pick((0, 1, 3)))
            self.feeds[name].flat[places] = self.rng.choice([np.nan, np.inf, -np.inf], len(places))
        return Value(name, tuple(shape))

    def weight(self, array: np.ndarray) -> Value:
        self.weights.append(numpy_helper.from_array(array, f"weight_{len(self.weights)}"))
        return Value(self.weights[-1].name, array.shape)

    def ints(self, values: Sequence[int]) -> Value:
        return self.weight(np.array(values, np.int64))

    def operand(self, shape: Sequence[int]) -> Value:
        earlier = [value for value in self.values if value.shape == tuple(shape)]
        if earlier and self.chance(0.6):
            return self.pick(earlier)
        return self.input(shape) if self.chance(0.4) else self.weight(self.numbers(shape))

    def node(
        self, op: str, inputs: Sequence[Value], shape: Sequence[int], **attrs: object
    ) -> Value:
        name = f"{op}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, [x.name for x in inputs], [name], **attrs))
        return Value(name, tuple(shape))

    def scaled(self, x: Value, factor: float) -> Value:
        return self.node("Mul", [x, self.weight(np.array(factor, self.dtype))], x.shape)

    def along(self, op: str, x: Value, axes: list[int], shape: Sequence[int]) -> Value:
        """An operator whose axes became an input in some opset."""
        if self.opset >= (13 if op in ("Unsqueeze", "ReduceSum") else 18):
            return self.node(op, [x, self.ints(axes)], shape)
        return self.node(op, [x], shape, axes=axes)

    def float_unary(self, x: Value) -> Value:
        return self.node(self.pick(("Relu", "Tanh", "Sigmoid", "Erf", "Neg", "Abs")), [x], x.shape)

    def integer_unary(self, x: Value) -> Value:
        return self.node(self.pick(("Abs", "Neg", "Sign", "BitwiseNot")), [x], x.shape)

    def integer_cast(self, x: Value) -> Value:
        other = helper.np_dtype_to_tensor_dtype(np.dtype(self.pick((*INTEGERS, "bool", "float32"))))
        return self.node("Cast", [self.node("Cast", [x], x.shape, to=other)], x.shape, to=self.code)

    def integer_divide(self, x: Value) -> Value:
        divisors = np.array([1, -1, 2, 3, -7, 16, 100]).astype(self.dtype)
        divisor = self.weight(np.asarray(self.rng.choice(divisors, self.pick(((), x.shape[-1:])))))
        op, attrs = self.pick((("Div", {}), ("Mod", {}), ("Mod", {"fmod": 1})))
        return self.node(op, [x, divisor], x.shape, **attrs)

    def integer_bits(self, x: Value) -> Value:
        if self.chance(0.5):
            return self.node("BitwiseXor", [x, self.operand(x.shape)], x.shape)
        places = self.weight(self.rng.integers(0, 70, x.shape[-1:]).astype(self.dtype))
        return self.node("BitShift", [x, places], x.shape, direction=self.pick(("LEFT", "RIGHT")))

    def integer_where(self, x: Value) -> Value:
        op = self.pick(("Less", "GreaterOrEqual", "Equal"))
        holds = self.node(op, [x, self.operand(x.shape)], x.shape)
        return self.node("Where", [holds, x, self.operand(x.shape)], x.shape)

    def integer_reduce(self, x: Value) -> Value:
        axis = self.axis(x)
        shape = replaced(x.shape, axis, 1)
        op = self.pick(("ReduceSum", "ReduceMax", "ReduceMin", "ReduceProd", "ArgMax", "CumSum"))
        if op == "CumSum":
            return self.node(op, [x, self.weight(np.array(axis))], x.shape)
        if op == "ArgMax":
            return self.node("Cast", [self.node(op, [x], shape, axis=axis)], shape, to=self.code)
        return self.along(op, x, [axis], shape)

    def add_binary(self, x: Value) -> Value:
        shape = x.shape
        if self.chance(0.5):
            shape = tuple(self.pick((size, 1)) for size in shape)[self.pick((0, x.rank // 2)) :]
        op = self.pick(("Add", "Add", "Sub", "Mul", "Max", "Min"))
        return self.node(op, [x, self.operand(shape)], x.shape)

    def add_broadcast(self, x: Value) -> Value:
        axis, size = (
            int(self.rng.integers(x.rank + 1)),
            self.size(self.most / count(x.shape)),
        )
        x = self.along("Unsqueeze", x, [axis], (*x.shape[:axis], 1, *x.shape[axis:]))
        shape = replaced(x.shape, axis, size)
        return self.node("Expand", [x, self.ints(shape)], shape)

    def add_transpose(self, x: Value) -> Value:
        order = [int(axis) for axis in self.rng.permutation(x.rank)]
        return self.node("Transpose", [x], [x.shape[axis] for axis in order], perm=order)

    def add_reshape(self, x: Value) -> Value:
        axis = self.axis(x)
        span = self.pick((1, 2))
        total = math.prod(x.shape[axis : axis + span])
        inner = self.pick([size for size in range(1, 65) if total % size == 0])
        parts = (total // inner, inner) if x.rank < 5 and self.chance(0.7) else (total,)
        shape = (*x.shape[:axis], *parts, *x.shape[axis + span :])
        if 0 in shape:
            return self.node("Reshape", [x, self.ints(shape)], shape, allowzero=1)
        return self.node("Reshape", [x, self.ints([0] * axis + [-1, *shape[axis + 1 :]])], shape)

    def add_slice(self, x: Value) -> Value:
        axis, step = self.axis(x), self.pick((1, 1, 2, 3, -1))
        start = int(self.rng.integers(max(x.shape[axis], 1)))
        size = len(range(x.shape[axis])[start::step])
        bounds = [self.ints([v]) for v in (start, 2**40 * step, axis, step)]
        return self.node("Slice", [x, *bounds], replaced(x.shape, axis, size))

    def add_concat(self, x: Value) -> Value:
        axis = self.axis(x)
        sizes = [
            self.pick((x.shape[axis], self.size(x.shape[axis])))
            for _ in range(self.pick((1, 1, 3)))
        ]
        parts = [x, *(self.operand(replaced(x.shape, axis, size)) for size in sizes)]
        shape = replaced(x.shape, axis, x.shape[axis] + sum(sizes))
        return self.node("Concat", parts[:: self.pick((1, -1))], shape, axis=axis)

    def add_pad(self, x: Value) -> Value:
        pads = [self.pick((0, 0, 1, 2)) for _ in range(2 * x.rank)]
        shape = [size + pads[d] + pads[d + x.rank] for d, size in enumerate(x.shape)]
        mode = self.pick(("constant", "constant", "edge", "reflect"))
        return self.node(
            "Pad", [x, self.ints(pads)], shape, mode=mode if min(x.shape) > 2 else None
        )

    def add_tile(self, x: Value) -> Value:
        repeats = [self.pick((1, 1, 2, 3)) for _ in x.shape]
        return self.node("Tile", [x, self.ints(repeats)], np.multiply(x.shape, repeats).tolist())

    def add_scatter(self, x: Value) -> Value | None:
        """It must leave `x` as it was, which is read again."""
        if not x.shape[0]:
            return None
        rows = self.rng.permutation(x.shape[0])[: self.size(x.shape[0]), None]
        updates = self.operand(replaced(x.shape, 0, len(rows)))
        return self.node(
            "Sub", [self.node("ScatterND", [x, self.weight(rows), updates], ()), x], x.shape
        )

    def add_gather(self, x: Value) -> Value | None:
        if not x.shape[axis := self.axis(x)]:
            return None
        indices = self.rng.integers(-x.shape[axis], x.shape[axis], self.size(2 * x.shape[axis]))
        shape = replaced(x.shape, axis, len(indices))
        return self.node("Gather", [x, self.weight(indices)], shape, axis=axis)

    def float_reduce(self, x: Value) -> Value:
        axes = sorted({self.axis(x) for _ in range(self.pick((1, 1, 2, 3)))})
        shape = [1 if d in axes else size for d, size in enumerate(x.shape)]
        op = self.pick(("ReduceMean", "ReduceMax", "ReduceMin"))
        reduced = self.along(op, self.node("Abs", [x], x.shape), axes, shape)
        return reduced if self.chance(0.4) else self.node("Sub", [x, reduced], x.shape)

    def float_softmax(self, x: Value) -> Value:
        axis = self.axis(x)
        return self.scaled(self.node("Softmax", [x], x.shape, axis=axis), math.sqrt(x.shape[axis]))

    def float_layer_norm(self, x: Value) -> Value | None:
        if self.opset < 17:
            return None
        if self.kind == "plain" and x.shape[-1] < 100 and self.chance(0.3):
            # Far from 0, where a variance of E[x²] - E[x]² would cancel.
            x = self.node("Add", [x, self.weight(np.array(64, self.dtype))], x.shape)
        gain = self.weight(self.numbers(x.shape[-1:]))
        return self.node("LayerNormalization", [x, gain], x.shape, epsilon=0.1)

    def add_matmul(self, x: Value) -> Value | None:
        depth, rows = x.shape[-1], count(x.shape[:-1])
        columns = self.size(min(self.most / max(depth, rows), MAX_PRODUCTS / count(x.shape)))
        if self.chance(0.6) or x.rank < 2:
            right = self.weight(self.numbers((depth, columns)))
        elif math.prod(x.shape[:-2]) * depth * columns <= self.most:
            right = self.operand((*x.shape[:-2], depth, columns))
        else:
            return None
        product = self.node("MatMul", [x, right], (*x.shape[:-1], columns))
        return product if self.kind == "integer" else self.scaled(product, max(depth, 1) ** -0.5)

    def float_attention(self, x: Value) -> Value | None:
        if x.rank < 2 or math.prod(x.shape[:-1]) * x.shape[-2] > self.most:
            return None
        if 0 in x.shape[-1:] or count(x.shape) * x.shape[-2] > MAX_PRODUCTS:
            return None
        order = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
        keys = self.node("Transpose", [self.operand(x.shape)], (), perm=order)
        scores = self.node("MatMul", [x, keys], (*x.shape[:-1], x.shape[-2]))
        weights = self.node(
            "Softmax", [self.scaled(scores, 1 / x.shape[-1])], scores.shape, axis=-1
        )
        return self.node("MatMul", [weights, self.operand(x.shape)], x.shape)

    def window(self, x: Value) -> tuple[list[int], dict[str, list[int]]] | None:
        side, stride, dims = self.pick((1, 2, 3, 3, 3, 5)), self.pick((1, 1, 1, 2)), x.rank - 2
        pad = self.pick((0, side // 2, side // 2))
        places = [(size + 2 * pad - side) // stride + 1 for size in x.shape[2:]]
        if dims not in (1, 2) or min(*places, *x.shape[1:]) < 1:
            return None
        return places, {
            "kernel_shape": [side] * dims,
            "strides": [stride] * dims,
            "pads": [pad] * 2 * dims,
        }

    def float_conv(self, x: Value) -> Value | None:
        if not (window := self.window(x)) or x.shape[1] > 300:
            return None
        places, attrs = window
        channels, taps = x.shape[1], math.prod(attrs["kernel_shape"])
        if self.kind == "special" and taps == 9:  # Winograd's transforms spread a NaN.
            return None
        groups = self.pick((1, 1, 1, channels, math.gcd(channels, 4)))
        most = min(self.most, MAX_PRODUCTS * groups / channels / taps) / count(
            (x.shape[0], *places)
        )
        most = min(most, 130) / groups
        filters = groups * self.size(most)
        shape = (filters, channels // groups, *attrs["kernel_shape"])
        weights = self.weight(self.numbers(shape, math.prod(shape[1:]) ** -0.5))
        inputs = [x, weights, self.weight(self.numbers([filters]))]
        return self.node("Conv", inputs, (x.shape[0], filters, *places), group=groups, **attrs)

    def float_enlarge(self, x: Value) -> Value | None:
        if x.rank != 4 or 0 in x.shape or count(x.shape) > self.most or x.shape[1] > 130:
            return None
        shape = (*x.shape[:2], 2 * x.shape[2], 2 * x.shape[3])
        if self.chance(0.5) or self.kind == "special" or x.shape[1] * count(shape) > MAX_PRODUCTS:
            nothing, scales = (self.weight(np.array(v, "float32")) for v in ([], [1, 1, 2, 2]))
            return self.node(
                "Resize", [x, nothing, scales], shape, mode=self.pick(("nearest", "linear"))
            )
        weights = self.weight(self.numbers((x.shape[1], x.shape[1], 2, 2), x.shape[1] ** -0.5))
        return self.node("ConvTranspose", [x, weights], shape, strides=[2, 2])

    def float_pool(self, x: Value) -> Value | None:
        if not (window := self.window(x)):
            return None
        places, attrs = window
        return self.node(
            self.pick(("MaxPool", "AveragePool")), [x], (*x.shape[:2], *places), **attrs
        )
