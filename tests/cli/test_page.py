import os
import re
import shutil
import subprocess

import pytest

from ppca.cli.main import main
from tests.support.references import SAMPLES

HOSTILE = '; <script>document.title = "run"</script> caf\xe9\n'


def test_the_page_in_a_browser(tmp_path):
    if not (browser := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("to install: apt-get install chromium")
    source = HOSTILE + (SAMPLES / "c80/dot.p").read_text()
    (tmp_path / "k.p").write_bytes(source.encode("latin-1"))
    assert main([str(tmp_path / "k.p"), "-o", str(tmp_path / "k.s"), "--report", str(tmp_path / "r.html")]) == 0
    multiply = source.splitlines().index("        product = a * b") + 1
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path}/profile"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    address = f"{(tmp_path / 'r.html').as_uri()}#{multiply}"
    page = subprocess.run([browser, *flags, "--dump-dom", address], capture_output=True, text=True, timeout=120).stdout
    chosen = re.findall(r'class="[^"]*chosen"[^>]*>(?:<span>\d+</span>)?([^<]*)', page)
    assert len(chosen) > 3
    assert all(" * " in text for text in chosen)
    assert "<title>ppca: " in page
    assert "&lt;script&gt;" in page
    assert "1 cycle per iteration" in page
    assert not re.search(r"(src|href)=", page)
