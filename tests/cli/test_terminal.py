"""What the command prints on a terminal, and in a pipe."""

import os
import pty
import re
import subprocess
import sys
from importlib.metadata import version

import pytest

from tests.support.references import SAMPLES

COMMAND = [sys.executable, "-m", "ppca"]
COLOUR = re.compile(rb"\x1b\[[\d;]*3\dm")  # NO_COLOR allows bold


def on_a_terminal(arguments, **settings):
    ours, theirs = pty.openpty()
    environment = {name: value for name, value in os.environ.items() if "COLOR" not in name}
    subprocess.run([*COMMAND, *arguments], stderr=theirs, env=environment | {"TERM": "xterm"} | settings)
    os.write(theirs, b"\n")  # so that there is something to read
    printed = os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
    return printed


def test_the_version_is_the_distributions():
    assert subprocess.check_output([*COMMAND, "--version"], text=True).split()[-1] == version("ppca-asm")


def test_loops_are_summarised_on_a_terminal_and_not_in_a_pipe(tmp_path):
    arguments = [SAMPLES / "c80/dot.p", "--no-check", "-o", tmp_path / "dot.s"]
    assert b"1 cycle per iteration" in on_a_terminal(arguments)
    assert subprocess.check_output([*COMMAND, *arguments], stderr=subprocess.STDOUT) == b""


@pytest.mark.parametrize("settings", [{}, {"NO_COLOR": "1"}])
def test_an_error_is_coloured_unless_no_color_is_set(tmp_path, settings):
    (tmp_path / "k.p").write_text(" d1 = oops\n")
    printed = on_a_terminal([tmp_path / "k.p"], **settings)
    assert b"undeclared variable" in printed
    assert bool(COLOUR.search(printed)) == (not settings)


def test_a_name_that_the_locale_cannot_encode_is_escaped(tmp_path):
    cases = f'source = "{SAMPLES}/c80/dot.p"\n[[case]]\nname = "Zoë"\nset = {{ a0 = "i16:2", a8 = "i16:3", d1 = 1 }}\n'
    (tmp_path / "k.toml").write_text(cases, encoding="utf-8")
    command, in_ascii = [*COMMAND, "test", tmp_path, "-O0", "-v"], os.environ | {"PYTHONIOENCODING": "ascii"}
    assert rb"Zo\xeb" in subprocess.check_output(command, env=in_ascii)
