"""ppca from Python."""

from collections.abc import Iterable, Mapping
from os import PathLike, fspath

from isa.assembly.program import Program as Assembly
from isa.diagnostics import Diagnostic, Error
from ppca.driver.build import Result, build
from ppca.driver.options import LEVELS, Options
from ppca.frontend.sources import Reader
from ppca.ir.context import DEFAULT_EFFORT
from ppca.tools.run.running import Program

Source = str | PathLike[str]


def optimize(
    path_or_source: Source,
    target: Source | None = None,
    level: str | int = "2",
    *,
    defines: Mapping[str, object] | None = None,
    includes: Source | Iterable[Source] = (),
    effort: int = DEFAULT_EFFORT,
    spill: bool = False,
    check: bool = True,
    ordinary: bool = False,
    jobs: int = 1,
) -> Result:
    """Build a file, or assembly in a string with a newline in it. The result has `.text` and `.report`."""
    if str(level) not in LEVELS:
        raise Error(Diagnostic(f"there is no level `{level}`", help="the levels are " + ", ".join(LEVELS)))
    for name, number in (("effort", effort), ("jobs", jobs)):
        if not (isinstance(number, int) and number > 0):
            raise Error(Diagnostic(f"`{name}` is a positive number, not {number!r}"))
    options = Options(str(level), effort=effort, spill=spill, check=check, jobs=jobs)
    return build(_read(path_or_source, target, defines, includes, ordinary), options)


def load(
    path_or_result: Source | Result,
    target: Source | None = None,
    *,
    defines: Mapping[str, object] | None = None,
    includes: Source | Iterable[Source] = (),
) -> Program:
    """Load a file, a source or a result into the simulator, for `.call(name, *arguments)`."""
    if isinstance(path_or_result, Result):
        return Program([path_or_result.program])
    return Program([_read(path_or_result, target, defines, includes)])


def _read(
    source: Source,
    target: Source | None,
    defines: Mapping[str, object] | None,
    includes: Source | Iterable[Source],
    ordinary: bool = False,
) -> Assembly:
    folders = [fspath(each) for each in ([includes] if isinstance(includes, str | PathLike) else includes)]
    values = {
        name: "1" if v is None else str(int(v) if isinstance(v, bool) else v) for name, v in (defines or {}).items()
    }
    reader = Reader(None if target is None else fspath(target), folders, values, ordinary)
    return reader.text(source) if isinstance(source, str) and "\n" in source else reader.file(fspath(source))
