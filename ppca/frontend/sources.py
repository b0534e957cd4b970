"""Read any kind of source, as its name says: assembly, C or LLVM IR."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from isa.assembly.program import Program
from isa.assembly.reader import machine_of, read_text
from isa.assembly.source import load
from isa.machine import Machine
from ppca.ir.graphs import reachable
from ppca.ir.symbols import Symbols


def is_compiled(name: str | Path) -> bool:
    return Path(name).suffix.lower() in (".c", ".ll")


def _needs(file: Symbols, other: Symbols) -> bool:
    return not other.exported.isdisjoint((file.targeted | file.taken.keys()) - file.defined)


@dataclass(frozen=True)
class Reader:
    target: str | Machine | None = None
    include_dirs: Sequence[str | Path] = ()
    defines: Mapping[str, str] = field(default_factory=dict)
    ordinary: bool = False
    called_back: bool = False  # by a file that it calls

    def file(self, path: str | Path) -> Program:
        return self.text(load(Path(path)), str(path))

    def files(self, paths: Sequence[str | Path]) -> list[Program]:
        """Of one program: all are for the first one's machine, unless a target is named."""
        first = self.file(paths[0])
        return [first, *map(replace(self, target=self.target or first.machine).file, paths[1:])]

    def linked(self, paths: Sequence[str | Path]) -> list[Program]:
        """To be run together. C that calls another of them is read again if that one may call back."""
        programs = self.files(paths)
        own = list(map(Symbols, programs)) if len(paths) > 1 and any(each.compiled for each in programs) else []
        calls = [[n for n, other in enumerate(own) if other is not each and _needs(each, other)] for each in own]
        for number in (n for n, each in enumerate(calls) if programs[n].compiled and n in reachable(calls, each)):
            programs[number] = replace(self, target=programs[number].machine, called_back=True).file(paths[number])
        return programs

    def text(self, text: str, name: str = "<source>.p") -> Program:
        if is_compiled(name):
            return self._compiled(text, name)
        program = read_text(text, name, self.target, self.include_dirs, self.defines)
        return replace(program, ordinary=True) if self.ordinary else program

    def _compiled(self, text: str, name: str) -> Program:
        # Only now, so that assembly does not wait for LLVM to load.
        from ppca.frontend.clang import compile_c
        from ppca.frontend.llvm.compiling import compile_ir

        machine = machine_of(text, name, self.target)
        if name.lower().endswith(".ll"):
            return compile_ir(text, name, machine, self.called_back)
        compiled = compile_c(name, machine, self.include_dirs, self.defines)
        program = compile_ir(compiled.ir, name, machine, self.called_back)
        return replace(program, includes=compiled.headers, warnings=(*compiled.warnings, *program.warnings))
