"""ppca from Python."""

from os import PathLike, fspath

from isa.assembly.program import Program as Assembly
from isa.diagnostics import Diagnostic, Error
from ppca.driver.build import Result, build
from ppca.driver.options import LEVELS, Options
from ppca.frontend.sources import Reader
from ppca.tools.run.running import Program

Source = str | PathLike[str]


def optimize(
    path_or_source: Source, target: Source | None = None, level: str | int = "2", *, ordinary: bool = False
) -> Result:
    """Build a file, or a string with a newline in it. The result has `.text` and `.report`."""
    if str(level) not in LEVELS:
        raise Error(Diagnostic(f"there is no level `{level}`", help="the levels are " + ", ".join(LEVELS)))
    return build(_read(path_or_source, target, ordinary), Options(level=str(level)))


def load(path_or_result: Source | Result, target: Source | None = None) -> Program:
    """Load a file, a source or a result into the simulator, for `.call(name, *arguments)`."""
    return Program([path_or_result.program if isinstance(path_or_result, Result) else _read(path_or_result, target)])


def _read(source: Source, target: Source | None, ordinary: bool = False) -> Assembly:
    reader = Reader(None if target is None else fspath(target), ordinary=ordinary)
    return reader.text(source) if isinstance(source, str) and "\n" in source else reader.file(fspath(source))
