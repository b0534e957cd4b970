"""Read any kind of source, as its name says: assembly, C or LLVM IR."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from isa.assembly.program import Program
from isa.assembly.reader import machine_of, read_text
from isa.assembly.source import load
from isa.machine import Machine


def is_compiled(name: str | Path) -> bool:
    return Path(name).suffix in (".c", ".ll")


@dataclass(frozen=True)
class Reader:
    target: str | Machine | None = None
    include_dirs: Sequence[str | Path] = ()
    defines: Mapping[str, str] = field(default_factory=dict)
    ordinary: bool = False

    def file(self, path: str | Path) -> Program:
        return self.text(load(Path(path)), str(path))

    def files(self, paths: Sequence[str | Path]) -> list[Program]:
        """Of one program: all are for the first one's machine, unless a target is named."""
        first = self.file(paths[0])
        return [first, *map(replace(self, target=self.target or first.machine).file, paths[1:])]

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
        if name.endswith(".ll"):
            return compile_ir(text, name, machine)
        compiled = compile_c(name, machine, self.include_dirs, self.defines)
        program = compile_ir(compiled.ir, name, machine)
        return replace(program, includes=compiled.headers, warnings=(*compiled.warnings, *program.warnings))
