"""Sixteen numbers as one value in compiled loops, with the usual operators.

Each operation is one IEEE or integer operation in every lane, and sums across lanes have a fixed
order, so the results do not depend on the CPU's vector width. Loads and stores check no bounds.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import extending
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 16

Lanes = Any
"""In annotations. Lanes exist only inside compiled code."""

_I32 = ir.IntType(32)
intrinsic: Callable[..., Any] = extending.intrinsic  # whose own type keeps the typing argument


class _Type(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_Type)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Type) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, WIDTH))


_FLOATS, _DOUBLES, _INTS, _MASK = map(
    _Type, (types.float32, types.float64, types.int32, types.boolean)
)


def _shuffle(builder: Any, first: Any, second: Any, places: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_I32, len(places))(list(places)))


def _spread(context: Any, builder: Any, value: Any, kind: Any, wanted: _Type) -> Any:
    """Lanes as they are, or a scalar cast and put in every lane."""
    if isinstance(kind, _Type):
        return value
    empty = context.get_value_type(wanted)(ir.Undefined)
    one = builder.insert_element(empty, context.cast(builder, value, kind, wanted.dtype), _I32(0))
    return _shuffle(builder, one, empty, [0] * WIDTH)


def _common(*kinds: Any) -> _Type | None:
    found = {kind for kind in kinds if isinstance(kind, _Type)}
    return found.pop() if len(found) == 1 else None


def _operator(functions: Sequence[Any], emit: Callable[..., Any], result: Any = None) -> None:
    def typer(first: Any, second: Any) -> Any:
        kind = _common(first, second)
        return kind and (result or kind)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = _common(*signature.args)
        assert kind
        pairs = zip(values, signature.args, strict=True)
        spread = [_spread(context, builder, value, own, kind) for value, own in pairs]
        return emit(builder, isinstance(kind.dtype, types.Float), *spread)

    for function in functions:
        type_callable(function)(lambda context: typer)
        for kinds in (_Type, _Type), (_Type, types.Number), (types.Number, _Type):
            lower_builtin(function, *kinds)(lower)


def _arithmetic(name: str, of_floats: str, of_integers: str) -> None:
    _operator(
        [getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")],
        lambda builder, real, a, b: getattr(builder, of_floats if real else of_integers)(a, b),
    )


def _compare(sign: str) -> Callable[..., Any]:
    return lambda builder, real, a, b: (builder.fcmp_ordered if real else builder.icmp_signed)(
        sign, a, b
    )


def _pick(sign: str) -> Callable[..., Any]:
    return lambda builder, real, a, b: builder.select(_compare(sign)(builder, real, a, b), a, b)


def least(first: Lanes, second: Lanes) -> Lanes:
    """The smaller in each lane, or `second` where either is NaN."""


def most(first: Lanes, second: Lanes) -> Lanes:
    """The larger in each lane, or `second` where either is NaN."""


_arithmetic("add", "fadd", "add")
_arithmetic("sub", "fsub", "sub")
_arithmetic("mul", "fmul", "mul")
_arithmetic("truediv", "fdiv", "")
_arithmetic("and", "", "and_")
_arithmetic("or", "", "or_")
_arithmetic("lshift", "", "shl")
_arithmetic("rshift", "", "ashr")
_operator([operator.lt], _compare("<"), _MASK)
_operator([operator.gt], _compare(">"), _MASK)
_operator([operator.eq], _compare("=="), _MASK)
_operator([least], _pick("<"))
_operator([most], _pick(">"))


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    kind = _common(chosen, other) or _FLOATS

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sides = [_spread(context, builder, values[at], signature.args[at], kind) for at in (1, 2)]
        return builder.select(values[0], *sides)

    return kind(mask, chosen, other), emit


@intrinsic
def lane(typing: Any, lanes: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(values[0], builder.and_(values[1], values[1].type(15)))

    return lanes.dtype(lanes, types.int64), emit


@intrinsic
def floats(typing: Any, scalars: Any) -> Any:
    """float32 lanes from a tuple of up to 16 scalars, and then zeros."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = context.get_value_type(_FLOATS)(None)
        for at, value in enumerate(cgutils.unpack_tuple(builder, values[0])):
            single = context.cast(builder, value, scalars[at], types.float32)
            lanes = builder.insert_element(lanes, single, _I32(at))
        return lanes

    return _FLOATS(scalars), emit


def _pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    element = context.get_value_type(signature.args[0].dtype)
    whole = ir.VectorType(element, WIDTH)
    return builder.bitcast(builder.gep(array.data, [values[1]]), whole.as_pointer()), whole


@intrinsic
def load(typing: Any, array: Any, start: Any) -> Any:
    """Sixteen elements of a contiguous array, counted as if it were flat."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, whole = _pointer(context, builder, signature, values)
        return builder.load(pointer, align=1, typ=whole)

    return _Type(array.dtype)(array, types.int64), emit


@intrinsic
def store(typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = _spread(context, builder, values[2], lanes, _Type(array.dtype))
        builder.store(value, _pointer(context, builder, signature, values)[0], align=1)
        return context.get_dummy_value()

    fits = not isinstance(lanes, _Type) or lanes.dtype == array.dtype
    return (types.void(array, types.int64, lanes), emit) if fits else None


@intrinsic
def store_pairs(typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    """Integer lanes as int16, in eight elements of an int32 array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        shorts = builder.trunc(values[2], ir.VectorType(ir.IntType(16), WIDTH))
        pointer, _ = _pointer(context, builder, signature, values)
        builder.store(shorts, builder.bitcast(pointer, shorts.type.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.void(array, types.int64, _INTS), emit


@intrinsic
def pair_products(typing: Any, lanes: Any, pair: Any) -> Any:
    """Each int32 lane is two int16, and so is `pair`: the sum of their two products."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        shorts, wide = (ir.VectorType(ir.IntType(bits), 2 * WIDTH) for bits in (16, 32))
        both = values[0], _spread(context, builder, values[1], pair, _INTS)
        products = builder.mul(*(builder.sext(builder.bitcast(x, shorts), wide) for x in both))
        halves = (range(first, 2 * WIDTH, 2) for first in (0, 1))
        return builder.add(*(_shuffle(builder, products, products, half) for half in halves))

    return _INTS(_INTS, pair), emit


def _unary(emit: Callable[..., Any], result: Callable[[Any], Any]) -> Any:
    """`emit` gets a builder, the argument, its element's type and the result's LLVM type."""

    def typer(typing: Any, lanes: Any) -> Any:
        return result(lanes)(lanes), lambda context, builder, signature, values: emit(
            builder, values[0], lanes.dtype, context.get_value_type(signature.return_type)
        )

    return intrinsic(typer)


def _convert(builder: Any, value: Any, dtype: Any, target: Any) -> Any:
    if isinstance(dtype, types.Integer):
        return builder.sitofp(value, target)
    if isinstance(target.element, ir.IntType):
        return builder.fptosi(value, target)
    return (builder.fpext if dtype == types.float32 else builder.fptrunc)(value, target)


def _reinterpret(builder: Any, value: Any, dtype: Any, target: Any) -> Any:
    return builder.bitcast(value, target)


def _magnitude(builder: Any, value: Any, dtype: Any, target: Any) -> Any:
    whole = ir.VectorType(ir.IntType(dtype.bitwidth), WIDTH)
    signless = whole([(1 << dtype.bitwidth - 1) - 1] * WIDTH)
    return builder.bitcast(builder.and_(builder.bitcast(value, whole), signless), target)


def _root(builder: Any, value: Any, dtype: Any, target: Any) -> Any:
    kind, name = ir.FunctionType(target, [target]), f"llvm.sqrt.v{WIDTH}f{dtype.bitwidth}"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [value])


def _reduction(combine: Callable[..., Any]) -> Any:
    """Lane i meets lane i + 8, then i + 4, i + 2 and i + 1."""

    def emit(builder: Any, value: Any, dtype: Any, target: Any) -> Any:
        for half in 8, 4, 2, 1:
            parts = [_shuffle(builder, value, value, range(at, at + half)) for at in (0, half)]
            value = combine(builder, isinstance(dtype, types.Float), *parts)
        return builder.extract_element(value, _I32(0))

    return _unary(emit, lambda lanes: lanes.dtype)


def _first(builder: Any, value: Any, dtype: Any, target: Any) -> Any:
    flags = builder.zext(builder.bitcast(value, ir.IntType(WIDTH)), target)
    return builder.cttz(builder.or_(flags, target(1 << WIDTH - 1)), ir.IntType(1)(0))


to_floats = _unary(_convert, lambda lanes: _FLOATS)
to_doubles = _unary(_convert, lambda lanes: _DOUBLES)
to_ints = _unary(_convert, lambda lanes: _INTS)
"""Towards zero. The floats must be within int32's range."""
bits_of = _unary(_reinterpret, lambda lanes: _INTS)
from_bits = _unary(_reinterpret, lambda lanes: _FLOATS)
magnitude = _unary(_magnitude, lambda lanes: lanes)
root = _unary(_root, lambda lanes: lanes)
total = _reduction(lambda builder, real, a, b: builder.fadd(a, b))
lowest = _reduction(_pick("<"))
highest = _reduction(_pick(">"))
first_set = _unary(_first, lambda mask: types.int64)
"""The first lane of a mask that is set, or the last lane if none is."""


def constant(values: Sequence[float]) -> Any:
    """A function that returns these float32 lanes."""

    def typer(typing: Any) -> Any:
        return _FLOATS(), lambda context, *_: context.get_value_type(_FLOATS)([*map(float, values)])

    return intrinsic(typer)


def shuffler(places: Sequence[int]) -> Any:
    """A function of two sets of lanes that picks `places` from them, where 16 starts the second."""

    def typer(typing: Any, first: Any, second: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            other = _spread(context, builder, values[1], second, first)
            return _shuffle(builder, values[0], other, places)

        return first(first, second), emit

    return intrinsic(typer)


places = constant(range(WIDTH))
low_halves = shuffler([*range(8), *range(16, 24)])
high_halves = shuffler([*range(8, 16), *range(24, 32)])
