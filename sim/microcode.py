"""The micro-operations that lowering writes and the engine runs, and the records that they share.

All values live in one array of 64-bit slots: register units, constants and temporaries. A slot never has
a bit set above the width of its value, and a vector takes several in a row. The compiled engine bakes these
numbers in, and numba notices only a change to `engine.py`: touch that file after changing this one.
"""

from enum import IntEnum, auto

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint64]
Indices = NDArray[np.uint32]
Records = NDArray[np.void]


class Code(IntEnum):
    """Capitals are the values of the slots that a field names; small letters are the fields themselves."""

    PACKET = 0  # packet number a issues. If a native function starts here, c and e are the halves of its address
    MOVE = auto()  # D = A
    ADD = auto()  # D = (A + B) & E
    SUB = auto()  # D = (A - B) & E
    MULTIPLY_ADD = auto()  # D = (A * B + C) & E
    AND = auto()  # D = A & B
    OR = auto()  # D = A | B
    XOR = auto()  # D = A ^ B
    FIELD = auto()  # D = (A << b, shifted right by c with its sign) & E
    SHIFT_LEFT = auto()  # D = (A << B) & E
    SHIFT_RIGHT = auto()  # D = A >> B
    SHIFT_SIGNED = auto()  # D = (A >> B, with the sign of bit 63) & E
    ROTATE = auto()  # D = (A rotated left by B within c bits) & E
    EQUAL = auto()  # D = C if A == B else E
    LESS = auto()  # D = C if A ^ G < B ^ G else E
    SELECT = auto()  # D = C if A & B else E
    LEADING_ZEROS = auto()  # D = those of the b bits of A
    COUNT_ONES = auto()  # D = those of A
    REVERSE = auto()  # D = the b bits of A, backwards
    SCRAMBLE = auto()  # D = hash(A, B) & E
    LOAD = auto()  # if G: D = (the c bytes at A + B, with their sign) & E
    STORE = auto()  # if G: the c bytes at A + B = D
    COPY = auto()  # if G: the c slots from d = those from a
    NATIVE = auto()  # call the function A, with the table that follows A
    LOAD_VECTOR = auto()  # if G: the slots from d = the c bytes at A + B. If e, that is rounded down, and E notes it
    STORE_VECTOR = auto()  # and the other way
    UPDATE_VECTOR = auto()  # the same, by an operation that has loaded them: a byte that stays may lie out of bounds
    BRANCH = auto()  # if A & B == C: go to micro-operation d
    JUMP = auto()  # if A & B == C: go to the address D
    DEFER = auto()  # if A & B == C: go to the address D once e more packets have run
    ARRIVE = auto()  # make the deferred jump that is due
    MARK = auto()  # a result is ready at stage b, of c a cycle: note when in D, and from where after D
    WAIT = auto()  # if G: read at stage b, of c a cycle, the unit D marked in A; stall, or fault if e
    STOP = auto()  # if G: return to the caller with the reason a


class Stop(IntEnum):
    PAUSED = 0  # at the cycle limit
    LEFT = auto()  # a jump to `detail`, where no packet is
    EXIT = auto()  # fell into a `.uexit`
    TRAP = auto()
    NO_CODE = auto()  # fell off the end of the code
    UNMODELLED = auto()
    ILLEGAL = auto()
    OPAQUE = auto()
    HAZARD = auto()  # `detail` is the micro-operation that marked the result
    MISALIGNED = auto()  # `detail` is the address, here and in the next two
    OUT_OF_BOUNDS = auto()
    EXHAUSTED = auto()  # sparse memory is full
    UNALIGNED = auto()  # an `.aligned` is broken. The micro-operation's `b` and `c` number the promise and its item


LOADS = (Code.LOAD, Code.LOAD_VECTOR)
STORES = (Code.STORE, Code.STORE_VECTOR, Code.UPDATE_VECTOR)
FIELDS = ("code", "d", "a", "b", "c", "e", "g", "site")  # `site` numbers the operation that it came from
MICRO_OP = np.dtype([(name, np.uint32) for name in FIELDS])
NATIVE_FIELD = 4 * FIELDS.index("c")  # the offset of that address

STATUS = np.dtype(
    [
        (name, np.uint64)
        for name in (
            "next",  # the micro-operation to resume at, or the one that stopped the run
            "packet",  # the last that issued
            "packets",
            "cycles",
            "detail",
            "code_base",  # the address of the first landing
            "address_mask",
            "big_endian",
            "page_bits",
            "watched",  # an address
            "watched_store",  # 1 + the last micro-operation that stored there
            "stack_start",
            "stack_size",
            "native_until",  # the cycle from which no native function may start; this and the next five are for those
            "limits",  # the addresses of a table for every page, and of three arrays
            "issued",
            "stalls",
            "due",
            "spare",
            "seed",  # this and the rest are for sparse memory: a new seed renews every line but the stack's
            "stack_noise",  # unless zero, it scrambles what the stack begins with, or if even, draws it anew
            "stack_pointer",  # its slot, if an interrupt is to come before every packet
            "stack_written",  # no byte of the stack below this differs from what it began with
            "lines",
            "accesses",
        )
    ]
)

MAX_DELAY = 15  # the engine keeps deferred jumps in a ring of one more than this
NOWHERE = 0xFFFFFFFF  # in the table of landings

# A line of sparse memory is these words: its address, the seed it was filled from, a bit for each byte that
# was touched, its contents, and the contents it began with.
LINE_BYTES = 64
ADDRESS, SEED, TOUCHED, CONTENTS, ORIGINAL, LINE_WORDS = 0, 1, 2, 3, 11, 19
