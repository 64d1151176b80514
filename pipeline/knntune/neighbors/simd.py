"""Fixed-width vectors for Numba kernels.

A vector is a generic LLVM vector, which LLVM splits into the registers that the machine has: AVX2,
AVX-512, NEON or SSE2. No instruction set is named here. Operators work lane by lane, and a number
stands for a vector full of it. Integers wrap around, and `>>` shifts zeros in.

Offsets count elements from the start of a contiguous array of any shape, and are not checked.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

Vec = Any  # A vector, in the annotations of kernels.
intrinsic: Any = extending.intrinsic  # Its own types would show callers the typing context.
_I32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        self.real = isinstance(dtype, types.Float)
        super().__init__(f"{dtype}x{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _shuffle(builder: Any, vector: Any, lanes: Sequence[int]) -> Any:
    picks = ir.Constant(ir.VectorType(_I32, len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector, picks)


def _as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    empty = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    element = context.cast(builder, value, given, wanted.dtype)
    first = builder.insert_element(empty, element, _I32(0))
    return _shuffle(builder, first, [0] * wanted.lanes)


def _call(builder: Any, name: str, *args: Any) -> Any:
    kind = args[0].type
    function = cgutils.get_or_insert_function(
        builder.module,
        ir.FunctionType(kind, [arg.type for arg in args]),
        f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}",
    )
    return builder.call(function, args)


def _lane_wise(name: Any, arity: int, emit: Callable[..., Any], result: Any = None) -> Any:
    """Teach Numba `name(vector, ...)`, where `emit(builder, real, *operands)` writes the IR."""

    def type_of(first: Any, *others: Any) -> Any:
        fits = all(other == first or isinstance(other, types.Number) for other in others)
        return (result or first) if isinstance(first, Vector) and fits else None

    typers = (lambda a: type_of(a), lambda a, b: type_of(a, b), lambda a, b, c: type_of(a, b, c))
    type_callable(name)(lambda _: typers[arity - 1])

    @lower_builtin(name, Vector, *[types.Any] * (arity - 1))
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = signature.args[0]
        pairs = zip(args, signature.args, strict=True)
        operands = [_as_vector(context, builder, value, given, vector) for value, given in pairs]
        return emit(builder, vector.real, *operands)

    return name


def _operation(arity: int, result: Any = None) -> Callable[[Any], Any]:
    return lambda emit: _lane_wise(emit, arity, emit, result)


def _instruction(for_reals: str, for_integers: str) -> Callable[..., Any]:
    return lambda builder, real, a, b: getattr(builder, for_reals if real else for_integers)(a, b)


for _names, _instructions in {
    ("add", "iadd"): ("fadd", "add"),
    ("sub", "isub"): ("fsub", "sub"),
    ("mul",): ("fmul", "mul"),
    ("truediv",): ("fdiv", ""),
    ("and_",): ("", "and_"),
    ("or_",): ("", "or_"),
    ("lshift",): ("", "shl"),
    ("rshift",): ("", "lshr"),
}.items():
    for _name in _names:
        _lane_wise(getattr(operator, _name), 2, _instruction(*_instructions))


def _compare(builder: Any, real: bool, relation: str, a: Any, b: Any) -> Any:
    return (builder.fcmp_ordered if real else builder.icmp_signed)(relation, a, b)


@_operation(2)
def maximum(builder: Any, real: bool, a: Any, b: Any) -> Any:
    return builder.select(_compare(builder, real, ">", a, b), a, b)


@_operation(2)
def minimum(builder: Any, real: bool, a: Any, b: Any) -> Any:
    return builder.select(_compare(builder, real, "<", a, b), a, b)


@_operation(1)
def magnitude(builder: Any, real: bool, a: Any) -> Any:
    return _call(builder, "fabs", a) if real else _call(builder, "abs", a, cgutils.false_bit)


@_operation(1)
def root(builder: Any, real: bool, a: Any) -> Any:
    return _call(builder, "sqrt", a)


@_operation(3)
def multiply_add(builder: Any, real: bool, a: Any, b: Any, c: Any) -> Any:
    return _call(builder, "fmuladd", a, b, c)


@_operation(3)
def if_at_most(builder: Any, real: bool, a: Any, b: Any, c: Any) -> Any:
    """c where a ≤ b, and 0 elsewhere."""
    return builder.select(_compare(builder, real, "<=", a, b), c, ir.Constant(a.type, None))


@_operation(2, result=types.int64)
def below(builder: Any, real: bool, a: Any, b: Any) -> Any:
    """A mask with bit i set where a[i] < b[i]."""
    bits = builder.bitcast(_compare(builder, real, "<", a, b), ir.IntType(a.type.count))
    return builder.zext(bits, ir.IntType(64))


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Vector) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    offset = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), context.get_value_type(vector).as_pointer())


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, vector), align=1)

    return vector(array, offset, lanes), emit


@intrinsic(prefer_literal=True)
def repeat(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """One element of an array, in every lane."""
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, Vector(array.dtype, 1))
        return _shuffle(builder, builder.load(address, align=1), [0] * vector.lanes)

    return vector(array, offset, lanes), emit


@intrinsic
def gather(_: Any, array: Any, offset: Any, places: Any) -> Any:
    """The element at offset + places[i], in each lane i."""
    vector = Vector(array.dtype, places.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = _address(context, builder, signature, args, Vector(array.dtype, 1))
        start = builder.bitcast(start, context.get_value_type(array.dtype).as_pointer())
        result = ir.Constant(context.get_value_type(vector), ir.Undefined)
        for i in map(_I32, range(vector.lanes)):
            element = builder.load(builder.gep(start, [builder.extract_element(args[2], i)]))
            result = builder.insert_element(result, element, i)
        return result

    return vector(array, offset, places), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, vector), align=1)

    return types.none(array, offset, vector), emit


@intrinsic(prefer_literal=True)
def full(_: Any, value: Any, lanes: Any) -> Any:
    vector = Vector(types.unliteral(value), lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _as_vector(context, builder, args[0], value, vector)

    return vector(value, lanes), emit


@intrinsic
def view(_: Any, value: Any, dtype: Any) -> Any:
    """The same bits, of a vector or a number, as another type."""
    result = dtype.dtype
    if isinstance(value, Vector):
        result = Vector(result, value.lanes * value.dtype.bitwidth // result.bitwidth)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(result))

    return result(value, dtype), emit


@intrinsic
def pair_products(_: Any, a: Any, b: Any) -> Any:
    """a[2i] b[2i] + a[2i+1] b[2i+1], from 16 bits to 32: one instruction on most machines."""
    result = Vector(types.int32, a.lanes // 2)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        products = builder.mul(*(builder.sext(arg, ir.VectorType(_I32, a.lanes)) for arg in args))
        return builder.add(*(_shuffle(builder, products, range(i, a.lanes, 2)) for i in (0, 1)))

    return result(a, b), emit


@intrinsic
def pick(_: Any, vector: Any, lanes: Any) -> Any:
    """vector[lanes[i]] in each lane i. LLVM makes one shuffle of it where the machine has one."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = args[0]
        for i in map(_I32, range(vector.lanes)):
            element = builder.extract_element(args[0], builder.extract_element(args[1], i))
            result = builder.insert_element(result, element, i)
        return result

    return vector(vector, lanes), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start to bring an element into cache."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, Vector(types.int8, 1))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])

    return types.none(array, offset), emit


def _reduction(combine: Callable[..., Any]) -> Any:
    def reduce(_: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = args[0]
            while (lanes := value.type.count) > 1:
                even, odd = (_shuffle(builder, value, range(i, lanes, 2)) for i in (0, 1))
                value = combine(builder, vector.real, even, odd)
            return builder.extract_element(value, _I32(0))

        return vector.dtype(vector), emit

    return intrinsic(reduce)


# Neighbouring lanes are combined first, so a sum rounds alike on every machine.
total = _reduction(_instruction("fadd", "add"))
largest = _reduction(maximum)
smallest = _reduction(minimum)


@intrinsic
def count_bits(_: Any, mask: Any) -> Any:
    return mask(mask), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return mask(mask), emit
