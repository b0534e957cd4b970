"""How long `ppca test` takes for 200 small cases, as a whole process, with its checked builds.

    python -m bench.cases [--count 200] [-j N]

The cases are those of the C80 samples, in turn, until there are enough: so there are many sources with a few
cases each, and each source is built at -O2. The exit status is 1 if a case fails, or past 30 s of wall time.
"""

import argparse
import shutil
import subprocess
import sys
import time
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

LIBRARY = Path(__file__).parents[1] / "samples" / "c80"
CASE = "[[case]]"
MOST_SECONDS = 30


def write_cases(folder: Path, count: int) -> int:
    """Returns the number of sources."""
    heads, chosen = {}, {}
    pool = []
    for path in sorted(LIBRARY.glob("*.toml")):
        heads[path], *cases = path.read_text().split(CASE)
        pool += [(path, case) for case in cases]
    for number, (path, case) in zip(range(count), cycle(pool)):
        chosen.setdefault(path, []).append(case.replace('name = "', f'name = "{number} '))
    for path, cases in chosen.items():
        (folder / path.name).write_text(CASE.join([heads[path], *cases]))
        shutil.copy(path.with_suffix(".p"), folder)
    return len(chosen)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("-j", dest="jobs", default="2", help="processes")
    args = parser.parse_args()
    with TemporaryDirectory() as folder:
        sources = write_cases(Path(folder), args.count)
        began = time.perf_counter()
        status = subprocess.call([sys.executable, "-m", "ppca", "test", folder, "-j", args.jobs])
        seconds = time.perf_counter() - began
    print(f"{args.count} cases of {sources} sources in {seconds:.1f} s")
    return 0 if status == 0 and seconds <= MOST_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
