"""The one compiled loop, which runs the micro-operations of any program for any machine.

Memory is an array of 64-bit words in the target's byte order, so that an aligned access of any size is a
shift and a mask. It is flat, with a limit for each page, or sparse: lines that come into being when they
are first touched. `run` is the only entry point, since each one costs a load from numba's cache.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

from sim.microcode import (
    ADDRESS,
    CONTENTS,
    LINE_BYTES,
    LINE_WORDS,
    MAX_DELAY,
    NOWHERE,
    ORIGINAL,
    SEED,
    TOUCHED,
    Code,
    Stop,
)

Function = TypeVar("Function", bound=Callable[..., Any])
Array = Any  # numba types these itself, and NumPy's stubs do not describe its scalars
Word = Any

# numba turns a mixture of signed and unsigned into a float, and tests every signed index for a sign.
u64: Callable[[Any], Word] = numba.uint64
i64: Callable[[Any], Word] = numba.int64
ZERO, ONE, THREE, SEVEN, BITS = (np.uint64(n) for n in (0, 1, 3, 7, 64))
ONES = np.uint64(2**64 - 1)
GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def compiled(function: Function) -> Function:
    """Nothing here allocates, so arrays need no reference counts."""
    return cast(Function, numba.njit(function, error_model="numpy", _nrt=False))


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Before a load, numba imports its whole compiler, which takes a quarter of a second.

    That readies the runtime for allocation, which this code does without.
    """

    def load_overload(self, signature: object, target_context: Any) -> object:
        target_context.refresh = lambda: None
        try:
            return super().load_overload(signature, target_context)
        finally:
            del target_context.refresh


def cached(function: Function) -> Function:
    with suppress(RuntimeError):  # no directory is writable, so each process compiles for itself
        dispatcher = cast(Any, function)
        dispatcher._cache = _QuickCache(dispatcher.py_func)
    return function


@compiled
def _scramble(a: Word, b: Word) -> Word:
    mixed = ((a + ONE) * GOLDEN ^ b) * GOLDEN
    mixed = (mixed ^ mixed >> u64(32)) * GOLDEN
    return mixed ^ mixed >> u64(29)


@compiled
def _in_stack(address: Word, status: Array) -> Word:
    return address - status.stack_start < status.stack_size


@compiled
def _fill(line: Array, status: Array, limits: Array, image: Array, pool: Array, patches: Array) -> None:
    """Give a new line the image's words where it has any, and otherwise words drawn from the pool."""
    page = line[ADDRESS] >> status.page_bits
    loaded = page < u64(len(limits)) and line[ADDRESS] < limits[page, 0]
    for index in range(LINE_BYTES // 8):
        address = line[ADDRESS] + u64(8 * index)
        word = image[address >> THREE] if loaded else pool[_scramble(address, status.seed) % u64(len(pool))]
        if status.stack_noise and _in_stack(address, status):
            word = _scramble(address, status.stack_noise)
            word = word if status.stack_noise & ONE else pool[word % u64(len(pool))]
        for patch in range(len(patches)):
            if patches[patch, 0] == address:
                word = word & ~patches[patch, 1] | patches[patch, 2]
        line[CONTENTS + index] = line[ORIGINAL + index] = word
    line[SEED], line[TOUCHED] = status.seed, ZERO


@compiled
def _find_line(
    address: Word,
    status: Array,
    memory: Array,
    limits: Array,
    directory: Array,
    image: Array,
    pool: Array,
    patches: Array,
) -> Word:
    """Where in sparse memory the line of `address` begins, or `ONES` if there is no room for it."""
    start = address & ~u64(LINE_BYTES - 1)
    probe = _scramble(start, ZERO)
    while True:
        probe = (probe + ONE) & u64(len(directory) - 1)
        if directory[probe] == 0:
            break
        at = u64((directory[probe] - 1) * LINE_WORDS)
        if memory[at] == start:
            if memory[at + u64(SEED)] != status.seed and not _in_stack(start, status):
                _fill(memory[at:], status, limits, image, pool, patches)
            return at
    at = status.lines * u64(LINE_WORDS)
    if at == u64(len(memory)):
        return ONES
    status.lines += ONE
    directory[probe] = status.lines
    memory[at] = start
    _fill(memory[at:], status, limits, image, pool, patches)
    return at


@compiled
def _interrupt(top: Word, status: Array, memory: Array) -> None:
    """Forget what was stored below the stack pointer, unless that has left for another stack."""
    if not _in_stack(top - ONE, status):
        return
    flip = SEVEN if status.big_endian else ZERO
    for number in range(status.lines):
        line = memory[number * LINE_WORDS :]
        if _in_stack(line[ADDRESS], status):
            for address in range(max(line[ADDRESS], status.stack_written), min(line[ADDRESS] + u64(LINE_BYTES), top)):
                word, byte = (address - line[ADDRESS]) >> THREE, u64(0xFF) << ((address & SEVEN ^ flip) << THREE)
                line[u64(CONTENTS) + word] = line[u64(CONTENTS) + word] & ~byte | line[u64(ORIGINAL) + word] & byte
    status.stack_written = top


@compiled
def _count_bits(code: Word, value: Word, width: Word) -> Word:
    result = width if code == Code.LEADING_ZEROS else ZERO
    position = ZERO
    while value:
        position += ONE
        if code == Code.LEADING_ZEROS:
            result -= ONE
        elif code == Code.COUNT_ONES:
            result += value & ONE
        else:
            result |= (value & ONE) << (width - position)
        value >>= ONE
    return result


@intrinsic  # type: ignore[untyped-decorator]
def _call_native(typing_context: Any, slots: Any, table: Any) -> Any:
    """The function whose address is at `table` in the slots, with the slots and the rest of that table."""

    def generate(context: Any, code: Any, signature: Any, args: Any) -> None:
        base = context.make_array(slots)(context, code, args[0]).data
        entry = code.gep(base, [args[1]])
        kind = ir.FunctionType(ir.VoidType(), [base.type] * 2).as_pointer()
        code.call(code.inttoptr(code.load(entry), kind), [base, code.gep(entry, [args[1].type(1)])])

    return numba.void(slots, numba.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def _run_natively(
    typing_context: Any, function: Any, slots: Any, cycles: Any, packets: Any, memory: Any, limits: Any, statuses: Any
) -> Any:
    """Call a function that `translation` wrote. Each array is passed as the address of its data."""
    signature = numba.uint64(function, slots, cycles, packets, memory, limits, statuses)

    def generate(context: Any, code: Any, _: Any, args: Any) -> Any:
        address, *passed = (
            context.make_array(kind)(context, code, arg).data if isinstance(kind, numba.types.Array) else arg
            for kind, arg in zip(signature.args, args, strict=True)
        )
        kind = ir.FunctionType(address.type, [each.type for each in passed])
        return code.call(code.inttoptr(address, kind.as_pointer()), passed)

    return signature, generate


@compiled
def _move_byte(stores: bool, v: Array, slot: Word, number: Word, memory: Array, at: Word, low: Word) -> None:
    """Between byte `number` of the vector at `slot`, and the bits from `low` of a word of memory."""
    slot, place, byte = slot + (number >> THREE), (number & SEVEN) << THREE, u64(0xFF)
    if stores:
        memory[at] = memory[at] & ~(byte << low) | (v[slot] >> place & byte) << low
    else:
        v[slot] = v[slot] & ~(byte << place) | (memory[at] >> low & byte) << place


@compiled
def _flat_vector(
    code: Word, v: Array, slot: Word, address: Word, size: Word, flip: Word, memory: Array, end: Word
) -> bool:
    """Whether it was within bounds, which are at `end`. Only the first byte of a load need be."""
    stores, first, skew = code != Code.LOAD_VECTOR, address >> THREE, (address & SEVEN) << THREE
    if not flip and (address + size <= end or not stores) and not (skew and stores):
        for word in range(size >> THREE):
            at, held = first + u64(word), slot + u64(word)
            if stores:
                memory[at] = v[held]
            else:
                v[held] = memory[at] >> skew | memory[at + ONE] << ONE << (BITS - ONE - skew)
        return True
    for each in range(size):
        byte = address + u64(each)
        at, before = byte >> THREE, memory[byte >> THREE]
        _move_byte(
            stores, v, slot, size - ONE - u64(each) if flip else u64(each), memory, at, (byte & SEVEN ^ flip) << THREE
        )
        if stores and byte >= end and (code == Code.STORE_VECTOR or memory[at] != before):
            return False
    return True


@intrinsic  # type: ignore[untyped-decorator]
def _stay_out_of_line(typing_context: Any) -> Any:
    """The caller is not inlined into `run`, where it would take registers from the scalar operations."""
    return numba.void(), lambda context, code, signature, args: code.function.attributes.add("noinline")


@compiled
def _copy_vector(op: Array, v: Array) -> None:
    _stay_out_of_line()
    for word in range(op.c if v[op.g] else 0):
        v[u64(op.d) + u64(word)] = v[u64(op.a) + u64(word)]


@compiled
def _access_vector(
    op: Array,
    v: Array,
    status: Array,
    memory: Array,
    limits: Array,
    directory: Array,
    image: Array,
    pool: Array,
    patches: Array,
    accesses: Array,
    pc: Word,
    packets: Word,
) -> int:
    """Returns why the run must stop, or `Stop.PAUSED` if it need not."""
    _stay_out_of_line()
    address, size, stores = (v[op.a] + v[op.b]) & status.address_mask, u64(op.c), op.code != Code.LOAD_VECTOR
    if op.e:
        v[op.e] |= ZERO if _in_stack(address, status) else address & (size - ONE)
        address &= ~(size - ONE)
    page, flip = address >> status.page_bits, SEVEN if status.big_endian else ZERO
    end, status.detail = limits[page, 1 if stores else 0] if page < u64(len(limits)) else ZERO, address
    if len(directory) == 0:
        # A whole aligned vector lies in one page, so a chip reads on past the end of a buffer.
        inside = address + (ONE if op.e else size) <= end
        if not (inside and _flat_vector(op.code, v, u64(op.d), address, size, flip, memory, end)):
            return Stop.OUT_OF_BOUNDS.value
    else:
        if stores and page < u64(len(limits)) and end <= address < limits[page, 0]:
            return Stop.OUT_OF_BOUNDS.value
        at, digest = ZERO, ZERO
        for each in range(size):
            byte = (address + u64(each)) & status.address_mask
            offset = byte & u64(LINE_BYTES - 1)
            if each == 0 or offset == ZERO:
                at = _find_line(byte, status, memory, limits, directory, image, pool, patches)
                if at == ONES:
                    return Stop.EXHAUSTED.value
            memory[at + u64(TOUCHED)] |= ONE << offset
            number, low = size - ONE - u64(each) if flip else u64(each), (byte & SEVEN ^ flip) << THREE
            _move_byte(stores, v, u64(op.d), number, memory, at + u64(CONTENTS) + (offset >> THREE), low)
        if status.accesses == u64(len(accesses)):
            return Stop.EXHAUSTED.value
        for word in range(size >> THREE if stores else ZERO):
            digest = _scramble(digest, v[u64(op.d) + u64(word)])
        entry = accesses[status.accesses]
        entry[0], entry[1], entry[2], entry[3] = packets - ONE, pc, address, digest
        status.accesses += ONE
        if stores and _in_stack(address, status):
            status.stack_written = min(status.stack_written, address)
    if stores and status.watched - address < size:
        status.watched_store = pc + ONE
    return Stop.PAUSED.value


@cached
@compiled
def run(
    program: Array,
    landings: Array,  # the micro-operation for each address in the code
    v: Array,  # the slots
    statuses: Array,  # just one
    due: Array,  # 1 + the targets of deferred jumps, in a ring by packet count
    issued: Array,  # by packet
    stalls: Array,
    path: Array,  # the latest packets, in a ring
    memory: Array,
    limits: Array,  # by page: the addresses at which reading and writing end
    directory: Array,  # this and the rest are empty unless memory is sparse
    image: Array,
    pool: Array,
    patches: Array,  # rows of a word's address, a mask, and the bits to put there
    accesses: Array,  # rows of a step of the path, a micro-operation, an address and the value stored
    cycle_limit: int,
) -> int:
    """Run until something needs the caller, and return the `Stop` that says what."""
    status = statuses[0]
    pc, packet, packets, cycles = status.next, status.packet, status.packets, status.cycles
    address_mask, page_bits, watched = status.address_mask, status.page_bits, status.watched
    flip = SEVEN if status.big_endian else ZERO
    path_mask, stack_pointer = u64(len(path) - 1), status.stack_pointer
    stop, native_until = Stop.PAUSED.value, status.native_until
    while True:
        op = program[pc]
        code = op.code
        if code == Code.PACKET:
            if cycles >= u64(cycle_limit):
                break
            if cycles < native_until and op.c | op.e:
                pc = _run_natively(
                    u64(op.e) << u64(32) | u64(op.c), v, cycles, packets, memory, status.limits, statuses
                )
                packet, packets, cycles = status.packet, status.packets, status.cycles
                continue
            if stack_pointer and v[stack_pointer] > status.stack_written:
                _interrupt(v[stack_pointer], status, memory)
            packet = u64(op.a)
            issued[packet] += ONE
            path[packets & path_mask] = packet
            packets += ONE
            cycles += ONE
        elif code == Code.MOVE:
            v[op.d] = v[op.a]
        elif code == Code.ADD:
            v[op.d] = (v[op.a] + v[op.b]) & v[op.e]
        elif code == Code.SUB:
            v[op.d] = (v[op.a] - v[op.b]) & v[op.e]
        elif code == Code.MULTIPLY_ADD:
            v[op.d] = (v[op.a] * v[op.b] + v[op.c]) & v[op.e]
        elif code == Code.AND:
            v[op.d] = v[op.a] & v[op.b]
        elif code == Code.OR:
            v[op.d] = v[op.a] | v[op.b]
        elif code == Code.XOR:
            v[op.d] = v[op.a] ^ v[op.b]
        elif code == Code.FIELD:
            v[op.d] = u64(i64(v[op.a] << u64(op.b)) >> i64(op.c)) & v[op.e]
        elif code == Code.SHIFT_LEFT:
            v[op.d] = (v[op.a] << v[op.b]) & v[op.e] if v[op.b] < BITS else ZERO
        elif code == Code.SHIFT_RIGHT:
            v[op.d] = v[op.a] >> v[op.b] if v[op.b] < BITS else ZERO
        elif code == Code.SHIFT_SIGNED:
            v[op.d] = u64(i64(v[op.a]) >> i64(min(v[op.b], BITS - ONE))) & v[op.e]
        elif code == Code.ROTATE:
            amount = v[op.b] % u64(op.c)
            v[op.d] = (v[op.a] << amount | v[op.a] >> ONE >> (u64(op.c) - ONE - amount)) & v[op.e]
        elif code == Code.EQUAL:
            v[op.d] = v[op.c if v[op.a] == v[op.b] else op.e]
        elif code == Code.LESS:
            v[op.d] = v[op.c if v[op.a] ^ v[op.g] < v[op.b] ^ v[op.g] else op.e]
        elif code == Code.SELECT:
            v[op.d] = v[op.c if v[op.a] & v[op.b] else op.e]
        elif code == Code.LEADING_ZEROS or code == Code.COUNT_ONES or code == Code.REVERSE:
            v[op.d] = _count_bits(code, v[op.a], u64(op.b))
        elif code == Code.SCRAMBLE:
            v[op.d] = _scramble(v[op.a], v[op.b]) & v[op.e]
        elif code == Code.LOAD or code == Code.STORE:
            if v[op.g]:
                address, size = (v[op.a] + v[op.b]) & address_mask, u64(op.c)
                page, stores = address >> page_bits, code == Code.STORE
                mapped = page < u64(len(limits))
                if address & (size - ONE):
                    stop, status.detail = Stop.MISALIGNED.value, address
                    break
                if len(directory) == 0:
                    if not mapped or address + size > limits[page, 1 if stores else 0]:
                        stop, status.detail = Stop.OUT_OF_BOUNDS.value, address
                        break
                    at = address >> THREE
                else:
                    if stores and mapped and limits[page, 1] <= address < limits[page, 0]:
                        stop, status.detail = Stop.OUT_OF_BOUNDS.value, address
                        break
                    at = _find_line(address, status, memory, limits, directory, image, pool, patches)
                    if at == ONES or status.accesses == u64(len(accesses)):
                        stop, status.detail = Stop.EXHAUSTED.value, address
                        break
                    entry = accesses[status.accesses]
                    entry[0], entry[1], entry[2], entry[3] = packets - ONE, pc, address, v[op.d] if stores else ZERO
                    status.accesses += ONE
                    if stores and _in_stack(address, status):
                        status.stack_written = min(status.stack_written, address)
                    offset = address & u64(LINE_BYTES - 1)
                    memory[at + u64(TOUCHED)] |= ((ONE << size) - ONE) << offset
                    at += u64(CONTENTS) + (offset >> THREE)
                low = ((address ^ flip) & (u64(8) - size)) << THREE
                spare = BITS - (size << THREE)
                if stores:
                    memory[at] = memory[at] & ~(ONES >> spare << low) | v[op.d] << low
                    if watched - address < size:
                        status.watched_store = pc + ONE
                else:
                    v[op.d] = u64(i64(memory[at] << (spare - low)) >> i64(spare)) & v[op.e]
        elif code == Code.COPY:
            _copy_vector(op, v)
        elif code == Code.NATIVE:
            _call_native(v, u64(op.a))
        elif code == Code.LOAD_VECTOR or code == Code.STORE_VECTOR or code == Code.UPDATE_VECTOR:
            if v[op.g]:
                stop = _access_vector(
                    op, v, status, memory, limits, directory, image, pool, patches, accesses, pc, packets
                )
                if stop != Stop.PAUSED.value:
                    break
        elif code == Code.BRANCH:
            if v[op.a] & v[op.b] == v[op.c]:
                pc = u64(op.d)
                continue
        elif code == Code.JUMP or code == Code.ARRIVE:
            if code == Code.JUMP:
                taken, target = v[op.a] & v[op.b] == v[op.c], v[op.d]
            else:
                turn = packets & u64(MAX_DELAY)
                taken, target = due[turn] != ZERO, due[turn] - ONE
                due[turn] = ZERO
            if taken:
                offset = target - status.code_base
                if offset >= u64(len(landings)) or landings[offset] == NOWHERE:
                    stop, status.detail = Stop.LEFT.value, target
                    break
                pc = u64(landings[offset])
                continue
        elif code == Code.DEFER:
            turn = (packets + u64(op.e)) & u64(MAX_DELAY)
            if v[op.a] & v[op.b] == v[op.c] and due[turn] == ZERO:
                due[turn] = v[op.d] + ONE
        elif code == Code.MARK:
            v[op.d], v[u64(op.d) + ONE] = cycles * u64(op.c) + u64(op.b), pc
        elif code == Code.WAIT:
            now = cycles * u64(op.c) + u64(op.b)
            if v[op.a] > now and v[op.g]:
                if op.e:
                    stop, status.detail = Stop.HAZARD.value, v[u64(op.a) + ONE]
                    break
                stall = (v[op.a] - now - ONE) // u64(op.c) + ONE
                stalls[packet] += stall
                cycles += stall
        elif v[op.g]:
            stop = i64(op.a)
            break
        pc += ONE
    status.next, status.packet, status.packets, status.cycles = pc, packet, packets, cycles
    return stop
