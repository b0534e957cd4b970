"""Run one entry of linked programs in the simulator: bind its inputs, and collect what it leaves."""

from bisect import bisect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from isa.assembly import program as assembly
from isa.assembly.layout import link
from isa.assembly.reader import on_one_machine
from isa.diagnostics import Diagnostic, Error, counted
from isa.forms import Op
from isa.machine import units_of
from isa.semantics import SCALAR, signed
from isa.values import Register
from ppca.check.interface import entries
from ppca.tools.run.settings import Buffer, Pointer, Setting, check_buffer
from sim.execution import CALLER_FRAME, MAX_CYCLES, Ending, Execution, Observer, Output
from sim.lowering import lower
from sim.profile import LineProfile, profile

USUAL_STARTS = ("_start", "main")
Argument = int | NDArray[Any] | bytes | bytearray | memoryview | list[int] | tuple[int, ...]
Places = Sequence[Register | int]  # of a value's parts from the least significant: registers, or offsets on the stack


@dataclass(frozen=True)
class Run:
    """What a run left. Every number is unsigned, apart from the elements of buffers."""

    cycles: int
    packets: int
    contention_stalls: int
    results: Mapping[str, int]  # the exit's items, or else the convention's result registers
    registers: Mapping[str, int] = field(repr=False)  # every one, and the results
    widths: Mapping[str, int] = field(repr=False)  # of those
    buffers: Mapping[str, Buffer] = field(repr=False)
    output: bytes = field(repr=False)  # of the system call `write`
    exit_status: int | None  # of the system call `exit`
    profile: Sequence[LineProfile] = field(repr=False)
    warnings: Sequence[Diagnostic] = field(default=(), repr=False)

    def lanes(self, register: str, kind: DTypeLike = np.uint8) -> Buffer:
        """A vector as an array, from lane 0 up."""
        content = self.registers[register].to_bytes(self.widths[register] // 8, "little")
        return np.frombuffer(content, np.dtype(kind).newbyteorder("<"))

    @property
    def value(self) -> int | None:
        """The first result, if there is any."""
        return next(iter(self.results.values()), None)

    @property
    def signed_value(self) -> int | None:
        return next((signed(value, self.widths[name]) for name, value in self.results.items()), None)

    @property
    def value64(self) -> int | None:
        """A result of 64 bits: the first, or else the first two, of which the first is the low word."""
        whole, width = 0, 0
        for name, value in self.results.items():
            whole, width = whole | value << width, width + self.widths[name]
            if width == 64:
                return whole
        return None

    @property
    def signed_value64(self) -> int | None:
        return None if self.value64 is None else signed(self.value64, 64)


class _Start(NamedTuple):
    program: int
    address: int
    hint: assembly.Hint | None
    parameters: Mapping[str, Places] | None = None


class Program:
    """Files that are linked and ready to run. Each run begins with fresh registers and memory."""

    def __init__(self, programs: Sequence[assembly.Program]) -> None:
        programs = on_one_machine(programs)
        self._machine = programs[0].machine
        for other in programs:
            if other.machine.name != self._machine.name:
                targets = f"is for {other.machine.name}, and `{programs[0].file}` for {self._machine.name}"
                raise Error(Diagnostic(f"`{other.file}` {targets}", help="name one target with `--target`"))
        self._image = link(programs)
        self._executable = lower(self._image)
        self._entries = [(n, entry) for n, program in enumerate(programs) for entry in entries(program)]

    def call(self, name: str, *args: Argument, max_cycles: int = MAX_CYCLES) -> Run:
        """Run a routine. Arrays, bytes and lists of words are buffers, and are updated in place."""
        start = self._start(name)
        places = self._in_order(start, len(args))
        if len(args) != len(places):
            at = start.hint.at if start.hint else None
            names = [item.name for item in start.hint.items] if start.hint else list(start.parameters or ())
            message = f"`{name}` takes {counted(len(places), 'argument')}, not {len(args)}"
            raise Error(Diagnostic(f"{message}: {', '.join(names)}" if names else message, at))
        values = {f"argument {n}": _argument(f"argument {n}", arg) for n, arg in enumerate(args, 1)}
        execution, numbers = self._prepare(start, values, dict(zip(values, places, strict=True)))
        run = self._finish(execution, start, values, numbers, max_cycles)
        for (key, array), given in zip(values.items(), args, strict=True):
            if not isinstance(array, np.ndarray) or np.array_equal(array.ravel(), run.buffers.get(key, array.ravel())):
                continue
            if not array.flags.writeable:
                kind = "a read-only array" if isinstance(given, np.ndarray) else f"a read-only `{type(given).__name__}`"
                raise Error(Diagnostic(f"`{name}` wrote to {key}, which is {kind}"))
            array[...] = run.buffers[key].reshape(array.shape)
            if isinstance(given, list):
                given[:] = array.tolist()
        return run

    def run(
        self,
        entry: str | None = None,
        settings: Mapping[str, Setting] = {},
        max_cycles: int = MAX_CYCLES,
        output: Output | None = None,
        observe: Callable[[Execution], Observer] | None = None,
    ) -> Run:
        """Run with named inputs, which are left as they are. `observe` makes what is called after each packet."""
        start = self._start(entry)
        execution, numbers = self._prepare(start, settings, self._places(start, settings))
        observer = observe(execution) if observe else None
        return self._finish(execution, start, settings, numbers, max_cycles, observer, output)

    def last_store(
        self, entry: str | None, settings: Mapping[str, Setting], byte: Pointer, max_cycles: int = MAX_CYCLES
    ) -> Op | None:
        """Repeat a run, to find the operation that last stored to one byte of a buffer."""
        start = self._start(entry)
        execution, numbers = self._prepare(start, settings, self._places(start, settings))
        status = execution.processor.status
        status["watched"] = numbers[byte.base] + byte.offset
        self._finish(execution, start, settings, numbers, max_cycles)
        store = int(status["watched_store"])
        return self._executable.operation(store - 1) if store else None

    def _start(self, label: str | None) -> _Start:
        image = self._image
        starts = [
            _Start(n, image.addresses[n][entry.position], entry.hint, image.programs[n].parameters.get(entry.name))
            for n, entry in self._entries
        ]
        if label is None:
            if not starts:
                raise Error(Diagnostic("there is no code to run"))
            exported = [image.exported[name] for name in USUAL_STARTS if name in image.exported]
            preferred = [start for start in starts if start.hint]
            preferred += [start for address in exported for start in starts if start.address == address]
            preferred += [start for start in starts if start.address in image.exported.values()]
            return (preferred or starts)[0]
        tables = list(enumerate(image.symbols))
        found = [(n, table[label]) for n, table in tables if label in table and label not in image.undefined]
        if not found:
            raise _unknown(f"there is no label `{label}`", label, (name for _, table in tables for name in table))
        number, address = next((pair for pair in found if pair[1] == image.exported.get(label)), found[0])
        landing = self._executable.landing(address)
        if landing is None:
            raise Error(Diagnostic(f"`{label}` is not the label of a packet"))
        same = (start for start in starts if self._executable.landing(start.address) == landing)
        return next(same, _Start(number, address, None, image.programs[number].parameters.get(label)))

    def _in_order(self, start: _Start, count: int) -> list[Places]:
        """By the convention, arguments beyond the registers lie on the stack, the first at the stack pointer."""
        if start.hint:
            return [[item.register] for item in start.hint.items]
        if start.parameters is not None:
            return list(start.parameters.values())
        registers, size = _scalars(self._machine.convention.arguments), self._machine.word // 8
        places: list[Register | int] = [*registers, *range(0, (count - len(registers)) * size, size)]
        return [[each] for each in places[:count]]

    def _places(self, start: _Start, settings: Mapping[str, Setting]) -> dict[str, Places]:
        """A buffer that another setting points into needs none, and may have any name. Nor does a datum of the file."""
        bases = {value.base for value in settings.values() if isinstance(value, Pointer)}
        listed = {item.name: [item.register] for item in start.hint.items} if start.hint else start.parameters or {}
        found: dict[str, Places] = {}
        for name in settings:
            register = self._machine.visible.get(name.lower())
            places = listed.get(name) or (register and [register])
            if places is None and (name in bases or name in self._data(start)):
                continue
            if places is None:
                message = f"`{name}` is neither a register nor a variable that `.entry` lists"
                message = (
                    message if start.parameters is None else f"`{name}` is not a parameter, a global or a register"
                )
                raise _unknown(message, name, [*listed, *self._data(start), *self._machine.visible])
            for other, taken in found.items():
                if _units(taken) & _units(places):
                    raise Error(Diagnostic(f"`{other}` and `{name}` set the same register"))
            found[name] = places
        return found

    def _data(self, start: _Start) -> dict[str, range]:
        """The bytes from each writable symbol to the next."""
        symbols, found = {**self._image.exported, **self._image.symbols[start.program]}, dict[str, range]()
        for segment in (each for each in self._image.segments if each.writable):
            inside = {n: a for n, a in symbols.items() if segment.address <= a < segment.address + len(segment.content)}
            ends = [*sorted(inside.values()), segment.address + len(segment.content)]
            found |= {name: range(address, ends[bisect(ends, address)]) for name, address in inside.items()}
        return found

    def _prepare(
        self, start: _Start, settings: Mapping[str, Setting], places: Mapping[str, Places]
    ) -> tuple[Execution, dict[str, int]]:
        """Load the buffers and the registers. Also returns the number that each setting stands for."""
        bases = {value.base for value in settings.values() if isinstance(value, Pointer)}
        data = {n: own for n, own in self._data(start).items() if n in settings and n not in places.keys() | bases}
        arrays = {name: value for name, value in settings.items() if isinstance(value, np.ndarray)}
        homes, sizes = _share_storage({name: array for name, array in arrays.items() if name not in data})
        execution = Execution(self._executable, ((f"the buffer `{name}`", n) for name, n in sizes.items()))
        starts = {name: region.address for name, region in zip(sizes, execution.buffers, strict=True)}
        addresses = {name: starts[home.base] + home.offset for name, home in homes.items()}
        for name, room in data.items():
            if name not in arrays or arrays[name].nbytes > len(room):
                advice = f"give it as a buffer of its type, as in `{name}=i32:5`"
                raise Error(Diagnostic(f"`{name}` is {counted(len(room), 'byte')} of the file's data", help=advice))
            addresses[name] = room.start
        for name, array in arrays.items():
            execution.memory.write(addresses[name], array.astype(self._stored_type(array)).tobytes())
        symbols = {**self._image.symbols[start.program], **addresses}
        numbers = {name: _resolve(name, settings, symbols) for name in settings}
        wide = {name: own[0] for name, own in places.items() if isinstance(own[0], Register) and own[0].width > SCALAR}
        vectors = {name: _as_vector(name, array, wide[name]) for name, array in arrays.items() if name in wide}
        for name, number in (numbers | vectors).items():
            self._put(execution, name, number, places.get(name, ()))
        return execution, {name: number for name, number in numbers.items() if name not in vectors}

    def _put(self, execution: Execution, name: str, number: int, places: Places) -> None:
        word = self._machine.word
        widths = [place.width if isinstance(place, Register) else word for place in places]
        if not -(1 << (width := sum(widths) or word) - 1) <= number < 1 << width:
            raise Error(Diagnostic(f"{number} does not fit the {width} bits of `{name}`"))
        for place, width in zip(places, widths, strict=True):
            number, part = divmod(number, 1 << width)
            if isinstance(place, Register):
                execution.processor.write(place, part)
            elif self._machine.convention.stack and place + word // 8 <= CALLER_FRAME:
                execution.memory.write(execution.stack_pointer + place, part.to_bytes(word // 8, self._machine.endian))
            else:
                raise Error(Diagnostic("there are too many arguments"))

    def _stored_type(self, array: Buffer) -> np.dtype[Any]:
        return array.dtype.newbyteorder(">" if self._machine.endian == "big" else "<")

    def _finish(
        self,
        execution: Execution,
        start: _Start,
        settings: Mapping[str, Setting],
        addresses: Mapping[str, int],
        max_cycles: int,
        observer: Observer | None = None,
        output: Output | None = None,
    ) -> Run:
        kept: list[bytes] = []
        ending = execution.run(start.address, max_cycles, output or (lambda _, text: kept.append(text)), observer)
        processor = execution.processor
        results = self._results(ending)
        registers = {name: processor.read(r) for name, r in {**self._machine.visible, **results}.items()}
        arrays = {
            name: value for name, value in settings.items() if isinstance(value, np.ndarray) and name in addresses
        }
        return Run(
            cycles=processor.cycles,
            packets=processor.packets,
            contention_stalls=processor.contention_stalls,
            results={name: registers[name] for name in results},
            registers=registers,
            widths={name: register.width for name, register in {**self._machine.visible, **results}.items()},
            buffers={name: self._read_back(execution, addresses[name], a) for name, a in arrays.items()},
            output=b"".join(kept),
            exit_status=ending.status,
            profile=profile(processor),
            warnings=[_misaligned(op) for op in processor.rounded_accesses],
        )

    def _read_back(self, execution: Execution, address: int, array: Buffer) -> Buffer:
        content = execution.memory.read(address, array.nbytes)
        return np.frombuffer(content, self._stored_type(array)).astype(array.dtype)

    def _results(self, ending: Ending) -> dict[str, Register]:
        if ending.exit is None:
            return {register.name: register for register in _scalars(self._machine.convention.results)}
        visible = self._machine.visible
        return {i.name.lower() if i.name.lower() in visible else i.name: i.register for i in ending.exit.items}


def _scalars(registers: Iterable[Register]) -> list[Register]:
    """A vector goes by the convention only where `.entry` or the exit lists it."""
    return [register for register in registers if register.width <= SCALAR]


def _units(places: Places) -> frozenset[str]:
    return units_of([place for place in places if isinstance(place, Register)])


def _as_vector(name: str, lanes: Buffer, register: Register) -> int:
    """Lanes that are not given are zero."""
    if 8 * lanes.nbytes > register.width:
        raise Error(Diagnostic(f"`{name}` has {lanes.nbytes} bytes, and `{register}` holds {register.width // 8}"))
    return int.from_bytes(lanes.astype(lanes.dtype.newbyteorder("<")).tobytes(), "little")


def _misaligned(op: Op) -> Diagnostic:
    size = op.memory[0].size
    message = f"this address is not a multiple of {size}, so the access is to the {size} bytes round it"
    return Diagnostic(message, op.at, severity="warning")


def _argument(name: str, value: object) -> Setting:
    if isinstance(value, int | np.integer):
        return int(value)
    if isinstance(value, bytes | bytearray | memoryview):
        value = np.asarray(memoryview(value))
    if isinstance(value, list | tuple):
        return _as_words(name, value)
    if not isinstance(value, np.ndarray):
        raise Error(Diagnostic(f"{name} is a {type(value).__name__}, not an integer, a NumPy array, bytes or a list"))
    check_buffer(name, value)
    return value


def _as_words(name: str, numbers: Sequence[object]) -> Buffer:
    """Signed, unless one of them is too large for that."""
    whole = [int(each) for each in numbers if isinstance(each, int | np.integer)]
    for kind in (np.int32, np.uint32):
        if len(whole) == len(numbers) and all(np.iinfo(kind).min <= each <= np.iinfo(kind).max for each in whole):
            words: Buffer = np.array(whole, kind)
            words.flags.writeable = isinstance(numbers, list)
            return words
    raise Error(
        Diagnostic(f"{name} holds more than 32-bit integers", help="give a NumPy array of the type that is meant")
    )


def _share_storage(arrays: Mapping[str, Buffer]) -> tuple[dict[str, Pointer], dict[str, int]]:
    """Where each array lies, and the sizes of the buffers. Views that overlap do so in the run too."""
    homes = {name: Pointer(name) for name in arrays}
    sizes = {name: array.nbytes for name, array in arrays.items()}
    views = sorted((a.ctypes.data, name) for name, a in arrays.items() if a.flags.c_contiguous and a.size)
    owner, base = "", 0
    for address, name in views:
        if owner and address < base + sizes[owner]:
            homes[name] = Pointer(owner, address - base)
            sizes[owner] = max(sizes[owner], address - base + sizes.pop(name))
        else:
            owner, base = name, address
    return homes, sizes


def _resolve(name: str, settings: Mapping[str, Setting], symbols: Mapping[str, int]) -> int:
    offset, seen = 0, [name]
    while isinstance(value := settings.get(name), Pointer):
        name, offset = value.base, offset + value.offset
        if name in seen:
            raise Error(Diagnostic(f"`{name}` is set in terms of itself"))
        seen.append(name)
    if isinstance(value, int):
        return value + offset
    if name not in symbols:
        raise _unknown(f"`{name}` is neither a buffer nor a symbol", name, [*settings, *symbols])
    return symbols[name] + offset


def _unknown(message: str, name: str, known: Iterable[str]) -> Error:
    nearest = get_close_matches(name, sorted(set(known) - {name}), 1)
    return Error(Diagnostic(message, help=f"did you mean `{nearest[0]}`?" if nearest else ""))
