"""Run the manual. A fenced block with a name becomes that file, and each `$ ` line must succeed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.toolchain import require_toolchain

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w+)(?: (\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if "\n$ " in page.read_text()], ids=lambda page: page.name)
def test_the_commands_of_a_page(page, tmp_path):
    (tmp_path / "samples").symlink_to(ROOT / "samples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for language, name, text in FENCE.findall(page.read_text()):
        if name:
            (tmp_path / name).write_text(text)
        for command in re.findall(r"^\$ (.*)", text, re.MULTILINE) if language == "console" else ():
            if re.search(r"clang|llvm|qemu|lld", command):
                require_toolchain()
            done = subprocess.run(
                command, shell=True, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True
            )
            assert done.returncode == 0, f"{command}\n{done.stdout.decode()}{done.stderr.decode()}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
