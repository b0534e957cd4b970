"""Run clang twice: to parse the C with the machine's types, and to optimize the IR for no processor in particular."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from isa.diagnostics import Diagnostic, Error
from isa.machine import Machine
from ppca.frontend.llvm.compiling import check_layout, triple
from ppca.frontend.llvm.places import OUR_HEADERS
from ppca.frontend.llvm.reading import for_no_processor

VARIABLE = "PPCA_CLANG"
NEWEST, OLDEST = 22, 14  # llvmlite cannot be sure to read what a newer one writes
PARSING = (
    *("-x", "c", "-O2", "-Xclang", "-disable-llvm-passes"),
    *("-g", "-fdebug-compilation-dir=.", "-fno-discard-value-names"),
    *("-fno-pic", "-fno-stack-protector", "-fno-common", "-nostdlibinc", "-idirafter", str(OUR_HEADERS)),
    "-fno-builtin",  # or loops would become calls of a library that the machine may not have
    "-Wno-error=implicit-int",  # as in older DSP code
)
PLAIN_ABI = ("-fsigned-char", "-maix-struct-return", *(f"-U{name}" for name in ("__powerpc__", "__PPC__", "__ppc__")))
OPTIMIZING = (
    *("-x", "ir", "-O2", "-Wno-override-module", "-fno-vectorize", "-fno-slp-vectorize", "-fno-pic"),
    # Only loops of a few constant trips are unrolled, which turns the small arrays that they index into variables.
    *("-mllvm", "-unroll-full-max-count=4", "-mllvm", "-unroll-runtime=false", "-mllvm", "-unroll-allow-partial=false"),
    *("-mllvm", "-unroll-allow-peeling=false"),
    *("-mllvm", "-enable-nontrivial-unswitch"),  # so that no test of an inner loop's count stays within a nest
    *("-mllvm", "-replexitval=never"),  # the closed form of a sum may need 65 bits
)


class Compiled(NamedTuple):
    ir: str
    headers: tuple[str, ...]
    warnings: tuple[Diagnostic, ...]


def find_clang() -> str:
    if named := os.environ.get(VARIABLE):
        if found := shutil.which(named):
            return found
        raise Error(Diagnostic(f"{VARIABLE} names `{named}`, which is not a program"))
    names = [f"clang-{NEWEST}", "clang", *(f"clang-{n}" for n in (*range(NEWEST, OLDEST - 1, -1), *range(NEWEST, 40)))]
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    advice = f"install it, as by `apt install clang` or `brew install llvm`, or set {VARIABLE} to its path"
    raise Error(Diagnostic("C needs clang, which is not on the PATH", help=advice))


def compile_c(file: str, machine: Machine, include_dirs: Sequence[str | Path], defines: Mapping[str, str]) -> Compiled:
    flags = [
        *PARSING,
        *(() if machine.convention.abi else PLAIN_ABI),
        *(f"-D{name}={v}" for name, v in defines.items()),
    ]
    flags += (each for folder in include_dirs for each in ("-I", _as_path(folder)))
    with TemporaryDirectory() as folder:
        rule = Path(folder, "rule")
        parsed, said = _run(triple(machine), [*flags, "-MMD", "-MT", "ir", "-MF", str(rule), _as_path(file)])
        _, _, *headers = re.findall(r"(?:\\.|[^\s\\])+", os.fsdecode(rule.read_bytes()))
    check_layout(parsed, file, machine)
    optimized, more = _run(triple(machine, plain=True), [*OPTIMIZING, "-"], for_no_processor(parsed))
    return Compiled(optimized, tuple(re.sub(r"\\([ #])|\$(\$)", r"\1\2", each) for each in headers), (*said, *more))


def _as_path(name: str | Path) -> str:
    """Not as an option, nor as a file of options."""
    return f"./{name}" if str(name).startswith(("-", "@")) else str(name)


def _run(target: str, flags: Sequence[str], given: str = "") -> tuple[str, tuple[Diagnostic, ...]]:
    command = [find_clang(), f"--target={target}", "-S", "-emit-llvm", "-o", "-", *flags]
    try:
        done = subprocess.run(
            command, input=given, capture_output=True, encoding="utf-8", errors="replace", check=False
        )
    except OSError as error:
        raise Error(Diagnostic(f"cannot run `{command[0]}`: {error.strerror}")) from None
    said = done.stderr.rstrip()
    if done.returncode:
        raise Error(Diagnostic(said or f"`{command[0]}` ended with status {done.returncode}", verbatim=bool(said)))
    return done.stdout, (Diagnostic(said, severity="warning", verbatim=True),) * bool(said)
