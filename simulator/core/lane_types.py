"""Teaches numba the values of `lanes`, as LLVM vectors. LLVM fits them to any processor."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import (
    intrinsic,
    lower_cast,
    models,
    overload,
    overload_attribute,
    register_jitable,
    register_model,
)

from simulator.core import lanes
from simulator.core.lanes import WIDTH

_SCALARS = {"float32": ir.FloatType(), "float64": ir.DoubleType(), "bool": ir.IntType(1)}
_COMPARISONS = {operator.lt: "<", operator.le: "<=", operator.gt: ">", operator.ge: ">="}


class LaneType(types.Type):
    """Complex lanes are a vector of real parts and one of imaginary parts."""

    def __init__(self, part: Any, is_complex: bool = False) -> None:
        self.part = part
        self.is_complex = is_complex
        self.vector = ir.VectorType(_SCALARS[part.name], WIDTH)
        super().__init__(f"lanes of {'complex ' * is_complex}{part}")

    def unify(self, context: Any, other: Any) -> LaneType | None:
        return _common(self, other)

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if _common(self, other) == self else None


@register_model(LaneType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LaneType) -> None:
        super().__init__(
            manager, kind, ir.ArrayType(kind.vector, 2) if kind.is_complex else kind.vector
        )


def _is_complex(kind: Any) -> bool:
    return isinstance(kind, types.Complex) or getattr(kind, "is_complex", False)


def _common(*kinds: Any) -> LaneType | None:
    """What lanes and plain numbers make together."""
    parts = [kind.part for kind in kinds if isinstance(kind, LaneType)]
    if not parts or not all(isinstance(kind, LaneType | types.Number) for kind in kinds):
        return None
    return LaneType(max(parts), any(map(_is_complex, kinds)))


def _parts(context: Any, builder: Any, value: Any, kind: Any, wanted: LaneType) -> list[Any]:
    """One vector of a real value, and two of a complex one."""
    parts = [builder.extract_value(value, i) for i in range(2)] if _is_complex(kind) else [value]
    if isinstance(kind, LaneType):
        if kind.part == wanted.part:
            return parts
        return [builder.fpext(part, wanted.vector) for part in parts]
    scalar = getattr(kind, "underlying_float", kind)
    return [_splat(builder, context.cast(builder, part, scalar, wanted.part)) for part in parts]


def _splat(builder: Any, number: Any, count: int = WIDTH) -> Any:
    zeros = ir.Constant(ir.VectorType(number.type, count), None)
    first = builder.insert_element(zeros, number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, zeros, _indices([0] * count))


def _value(builder: Any, parts: list[Any]) -> Any:
    return cgutils.pack_array(builder, parts) if len(parts) == 2 else parts[0]


@lower_cast(types.Number, LaneType)
@lower_cast(LaneType, LaneType)
def _cast(context: Any, builder: Any, kind: Any, wanted: LaneType, value: Any) -> Any:
    parts = [*_parts(context, builder, value, kind, wanted), ir.Constant(wanted.vector, None)]
    return _value(builder, parts[: 1 + wanted.is_complex])


def _define(
    register: Any, typed: Callable[..., Any], generate: Callable[..., Any], count: int
) -> None:
    """`typed(*types)` gives the result's type or None, and `generate` is numba's code generator."""

    @intrinsic
    def native(context: Any, arguments: Any) -> Any:
        def unpacked(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            each = cgutils.unpack_tuple(builder, values[0])
            return generate(context, builder, signature.return_type(*arguments), each)

        return typed(*arguments)(arguments), unpacked

    def one(a):  # type: ignore[no-untyped-def]
        return (lambda a: native((a,))) if typed(a) else None

    def two(a, b):  # type: ignore[no-untyped-def]
        return (lambda a, b: native((a, b))) if typed(a, b) else None

    def three(a, b, c):  # type: ignore[no-untyped-def]
        return (lambda a, b, c: native((a, b, c))) if typed(a, b, c) else None

    register((one, two, three)[count - 1])


def _overloading(function: Any) -> Any:
    options: Any = {"forceinline": True, "_nrt": True}  # or a lean caller could get no view back
    return overload(function, jit_options=options)


def _elementwise(
    register: Any, count: int, compute: Callable[..., list[Any]], result: Any = lambda kind: kind
) -> None:
    """`compute(builder, ...)` gets the `_parts` of each argument, and returns the result's."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        common: Any = _common(*signature.args)
        pairs = zip(values, signature.args, strict=True)
        parts = [_parts(context, builder, value, kind, common) for value, kind in pairs]
        return _value(builder, compute(builder, *parts))

    _define(register, lambda *kinds: (x := _common(*kinds)) and result(x), generate, count)


def _add(builder: Any, a: list[Any], b: list[Any]) -> list[Any]:
    sums = [builder.fadd(x, y, flags=["contract"]) for x, y in zip(a, b, strict=False)]
    return sums + a[len(sums) :] + b[len(sums) :]


def _negative(builder: Any, a: list[Any]) -> list[Any]:
    return [builder.fneg(x) for x in a]


def _subtract(builder: Any, a: list[Any], b: list[Any]) -> list[Any]:
    return _add(builder, a, _negative(builder, b))


def _multiply(builder: Any, a: list[Any], b: list[Any]) -> list[Any]:
    products = [builder.fmul(x, y, flags=["contract"]) for x in a for y in b]
    if len(products) < 4:
        return products
    return _add(builder, products[:2], [builder.fneg(products[3]), products[2]])


def _divide(builder: Any, a: list[Any], b: list[Any]) -> list[Any]:
    (divisor,) = b
    return [builder.fdiv(x, divisor) for x in a]


def _conjugate(builder: Any, a: list[Any]) -> list[Any]:
    return a[:1] + _negative(builder, a[1:])


def _compare(symbol: str, builder: Any, a: list[Any], b: list[Any]) -> list[Any]:
    return [builder.fcmp_ordered(symbol, *a, *b)]


def _choose(symbol: str, builder: Any, a: list[Any], b: list[Any]) -> list[Any]:
    return [builder.select(*_compare(symbol, builder, a, b), *a, *b)]


def _call(builder: Any, name: str, result: Any, arguments: list[Any], suffix: str = "") -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    name = f"llvm.{name}.v{result.count}{result.element.intrinsic_name}{suffix}"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _llvm(name: str, builder: Any, a: list[Any]) -> list[Any]:
    return [_call(builder, name, a[0].type, a)]


def _across(combine: Callable[..., list[Any]], builder: Any, a: list[Any]) -> list[Any]:
    """Combine the two halves, until one lane is left."""
    (vector,) = a
    while half := vector.type.count // 2:
        places = (_indices(range(first, first + half)) for first in (0, half))
        (vector,) = combine(builder, *([builder.shuffle_vector(vector, vector, x)] for x in places))
    return [builder.extract_element(vector, cgutils.int32_t(0))]


def _where(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pairs = zip(values[1:], signature.args[1:], strict=True)
    return builder.select(
        values[0], *(context.cast(builder, *pair, signature.return_type) for pair in pairs)
    )


def _lane_type(array: Any) -> LaneType:
    return LaneType(getattr(array.dtype, "underlying_float", array.dtype), _is_complex(array.dtype))


def _indices(values: Iterable[int]) -> Any:
    listed = list(values)
    return ir.Constant(ir.VectorType(cgutils.int32_t, len(listed)), listed)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Of one vector with all the numbers, of which complex ones have their parts interleaved."""
    kind = _lane_type(signature.args[0])
    array = context.make_array(signature.args[0])(context, builder, values[0])
    whole = ir.VectorType(kind.vector.element, WIDTH * (1 + kind.is_complex))
    return builder.bitcast(builder.gep(array.data, [values[1]]), whole.as_pointer())


def _unzipped(builder: Any, whole: Any) -> Any:
    parts = whole.type.count // WIDTH
    places = (_indices(range(part, parts * WIDTH, parts)) for part in range(parts))
    return _value(builder, [builder.shuffle_vector(whole, whole, each) for each in places])


def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _unzipped(builder, builder.load(_address(context, builder, signature, values), align=1))


def _load_some(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    address = _address(context, builder, signature, values)
    whole = address.type.pointee
    numbers = _indices(place * WIDTH // whole.count for place in range(whole.count))
    count = _splat(builder, builder.trunc(values[2], cgutils.int32_t), whole.count)
    mask = builder.icmp_signed("<", numbers, count)
    arguments = [address, cgutils.int32_t(1), mask, ir.Constant(whole, None)]
    return _unzipped(builder, _call(builder, "masked.load", whole, arguments, suffix=".p0"))


def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = _lane_type(signature.args[0])
    parts = _parts(context, builder, values[2], signature.args[2], kind)
    order = np.arange(len(parts) * WIDTH).reshape(-1, WIDTH).T.ravel().tolist()
    whole = builder.shuffle_vector(parts[0], parts[-1], _indices(order))
    builder.store(whole, _address(context, builder, signature, values), align=1)
    return context.get_dummy_value()


def _view_type(is_complex: bool, buffer: Any) -> Any:
    kind = LaneType(buffer.dtype, is_complex)
    return types.Array(kind, buffer.ndim - 1 - is_complex, "C", aligned=False)


def _view(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """It holds no reference, so the caller must keep the buffer."""
    kind = signature.return_type
    buffer = context.make_array(signature.args[0])(context, builder, values[0])
    view = context.make_array(kind)(context, builder)
    shape = cgutils.unpack_tuple(builder, buffer.shape)[: kind.ndim]
    strides = cgutils.unpack_tuple(builder, buffer.strides)[: kind.ndim]
    data = builder.bitcast(buffer.data, view.data.type)
    context.populate_array(
        view, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
    )
    return view._getvalue()


def _real_type(kind: LaneType) -> LaneType:
    return LaneType(kind.part)


for _functions, _compute in (
    ((operator.add, operator.iadd), _add),
    ((operator.sub, operator.isub), _subtract),
    ((operator.mul, operator.imul), _multiply),
    ((operator.truediv, operator.itruediv), _divide),
    ((np.maximum,), partial(_choose, ">")),
    ((np.minimum,), partial(_choose, "<")),
):
    for _function in _functions:
        _elementwise(_overloading(_function), 2, _compute)
for _function, _symbol in _COMPARISONS.items():
    _compute = partial(_compare, _symbol)
    _elementwise(_overloading(_function), 2, _compute, lambda _: LaneType(types.boolean))
_elementwise(_overloading(operator.neg), 1, _negative)
_elementwise(_overloading(np.conj), 1, _conjugate)
_elementwise(_overloading(abs), 1, partial(_llvm, "fabs"))
_elementwise(_overloading(np.sqrt), 1, partial(_llvm, "sqrt"))
_elementwise(overload_attribute(LaneType, "real"), 1, lambda _, a: a[:1], _real_type)
_elementwise(overload_attribute(LaneType, "imag"), 1, lambda _, a: a[1:], _real_type)
_elementwise(_overloading(lanes.paired), 2, lambda _, a, b: a + b, lambda x: LaneType(x.part, True))
_elementwise(_overloading(lanes.sum_across), 1, partial(_across, _add), lambda x: x.part)
_elementwise(
    _overloading(lanes.max_across), 1, partial(_across, partial(_choose, ">")), lambda x: x.part
)
_define(_overloading(lanes.where), lambda _, *kinds: _common(*kinds), _where, 3)
_define(_overloading(lanes.load), lambda array, _: _lane_type(array), _load, 2)
_define(_overloading(lanes.load_some), lambda array, *_: _lane_type(array), _load_some, 3)
_define(_overloading(lanes.store), lambda *_: types.none, _store, 3)
_define(_overloading(lanes.reals), partial(_view_type, False), _view, 1)
_define(_overloading(lanes.complexes), partial(_view_type, True), _view, 1)
register_jitable(forceinline=True)(lanes.groups_of)
register_jitable(forceinline=True, fastmath={"contract"})(lanes.squared)
