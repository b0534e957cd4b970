"""Print each requirement of setup.cfg, pinned to its lower bound."""

import re
from configparser import ConfigParser
from pathlib import Path

setup = ConfigParser()
setup.read(Path(__file__).parents[1] / "setup.cfg")
for requirement in setup["options"]["install_requires"].split():
    bound = re.match(r"([\w.-]+)>=([\d.]+)", requirement)
    assert bound, f"{requirement} has no lower bound"
    print(f"{bound[1]}=={bound[2]}")
