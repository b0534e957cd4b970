"""The engine's cache and Ctrl-C, which only whole processes show."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import sim

COUNT_CACHE_HITS = """
from isa.assembly.reader import read_text
from ppca.tools.run.running import Program
from sim import engine
value = Program([read_text("{ r0 = #7; jumpr r31 }", "a.s", "hexagon")]).run().value
print(value, len(engine.run.stats.cache_hits), engine.__file__)
"""


def test_parallel_first_runs_of_a_read_only_install_share_the_users_cache(tmp_path):
    package = tmp_path / "sim"
    shutil.copytree(Path(sim.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "__pycache__").touch()  # not even root can make a folder of this name now
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}

    def start():
        command = [sys.executable, "-c", COUNT_CACHE_HITS]
        return subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True)

    assert [process.communicate()[0].split()[0] for process in [start(), start()]] == ["7", "7"]
    assert start().communicate()[0] == f"7 1 {package / 'engine.py'}\n"


def test_ctrl_c_stops_an_endless_run(tmp_path):
    source = tmp_path / "endless.s"
    source.write_text("{ r0 = #1; r1 = r29; r2 = #1 }\nr6 = #64\ntrap0(#1)\ntop: jump top\n")
    command = [sys.executable, "-m", "ppca", "run", source, "--target=hexagon", f"--max-cycles={10**15}"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        try:
            assert process.stdout.read(1) == b"\0"  # so the engine is running
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=60) == 130
        finally:
            process.kill()
