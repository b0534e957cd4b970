"""The guard of tests that need LLVM's Hexagon tools and QEMU. The tools themselves are in bench.toolchain."""

import os
from pathlib import Path

import pytest

from bench.toolchain import INSTALL, missing_tools


def require_toolchain(*headers):
    """Skip the calling test if a tool or one of `headers` is missing. In CI that is a failure."""
    if missing := [*missing_tools(), *(str(header) for header in headers if not Path(header).exists())]:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"{', '.join(missing)} not found; to install: {INSTALL}")
