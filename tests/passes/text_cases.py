"""Pass tests as text. `make refresh` runs this module, which rewrites what each case expects.

A case is a file `tests/passes/PASS/NAME.txt`:

    What the case shows, and why.

    $ ppca --target hexagon --passes fit,rotate
    --- input
    ...
    --- output
    ...

`--- output` says that the pass changes the program, and holds the result. `--- unchanged` says that the result is the
same as without the pass, and `--- refused` that the build fails. A refresh never turns one of the three into another.
Whatever goes to standard error follows, under `--- messages`. ppca's own check runs on every output. A stage's
records are left out.
"""

import io
import re
import shlex
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from ppca.cli.main import main
from ppca.driver.tables import Pass

_FORMAT = re.compile(
    r"(?P<given>\S.*?\n\n\$ ppca (?P<command>[^\n]+)\n--- input\n(?P<source>.*?))"
    r"^--- (?P<outcome>output|unchanged|refused)\n.*",
    re.DOTALL | re.MULTILINE,
)

_RECORD = re.compile(r"^ *(//|;) ppca: (stage|routine|block|op)\b.*\n| +(//|;) ppca: op\b.*", re.MULTILINE)


class Run(NamedTuple):
    status: int
    output: str
    messages: str


@dataclass(frozen=True)
class Case:
    path: Path
    given: str  # the file down to the end of its input
    command: str
    source: str
    outcome: str

    @property
    def subject(self):
        """The pass under test."""
        return self.path.parent.name

    def __str__(self):
        return f"{self.subject}/{self.path.stem}"

    def run(self, *flags):
        source, output = (io.TextIOWrapper(io.BytesIO(text.encode())) for text in (self.source, ""))
        messages = io.StringIO()
        with patch("sys.stdin", source), redirect_stdout(output), redirect_stderr(messages):
            status = main(["-", "-n2", *shlex.split(self.command), *flags])
        return Run(status, _RECORD.sub("", output.buffer.getvalue().decode()), messages.getvalue())

    def run_without_subject(self):
        called = []

        def skipped(code, *_):
            called.append(code)
            return code

        load = Pass.load
        with patch.object(Pass, "load", lambda row: skipped if row.name == self.subject else load(row)):
            run = self.run("--no-check")
        assert called, f"`{self.command}` does not run the pass `{self.subject}`"
        return run

    def actual_text(self):
        """The file as it should be. Fails if the pass does not do what the case is there to show."""
        run = self.run()
        assert run.status == (1 if self.outcome == "refused" else 0), run.messages
        if self.outcome == "unchanged":
            assert run.output == self.run_without_subject().output, f"the pass should not act:\n{run.output}"
        elif self.outcome == "output":
            assert run.output != self.run_without_subject().output, f"the pass should act:\n{run.output}"
        output = run.output if self.outcome == "output" else ""
        messages = run.messages and f"--- messages\n{run.messages}"
        return f"{self.given}--- {self.outcome}\n{output}{messages}"


def read_case(path):
    parts = _FORMAT.fullmatch(path.read_text())
    assert parts, f"{path} needs a description, a command, an input and an outcome"
    return Case(path, **parts.groupdict())


def all_cases():
    return [read_case(path) for path in sorted(Path(__file__).parent.glob("*/*.txt"))]


def refresh(cases):
    """Returns whether every case still shows what it should."""
    failed = False
    for case in cases:
        try:
            text = case.actual_text()
        except AssertionError as failure:
            print(f"{case}: {failure}", file=sys.stderr)
            failed = True
            continue
        if text != case.path.read_text():
            case.path.write_text(text)
            print(f"{case}: rewritten")
    return not failed


if __name__ == "__main__":
    sys.exit(not refresh([read_case(Path(name)) for name in sys.argv[1:]] or all_cases()))
