"""Fuzz a parser with atheris. It may refuse an input with a diagnostic, but may not raise anything else, or hang.

    pip install '.[fuzz]'
    python -m bench.fuzz assembly|descriptions|rules [--seconds 600] [--keep FOLDER]

The corpus starts as pieces of the samples, the descriptions or the rules. Half the mutations are libFuzzer's, and
half put words and lines of the corpus in new places. Each traceback is printed once, and the run goes on.
`--keep` saves the inputs that failed. The exit status is not 0 if any did.
"""

import argparse
import os
import re
import resource
import sys
import tempfile
import traceback
from pathlib import Path
from random import Random

import atheris

with atheris.instrument_imports(include=["isa", "ppca"]):
    from isa.assembly.printer import print_program
    from isa.assembly.reader import read_file
    from isa.description.rules import read_rules
    from isa.diagnostics import Error
    from isa.targets import FOLDER, builtin_names, load_machine
    from ppca.passes.algebra.rules import STANDARD

ROOT = Path(__file__).parents[1]
LONGEST_INPUT = 4096
PATIENCE = 30  # seconds for one input, which runs several times slower than it would without coverage
WORD = re.compile(rb"\w+|\s+|.", re.DOTALL)
EXTREMES = [b"0", b"-1", b"64", b"65", b"4294967296", b"99999999999999999999", b'""', b"()", b"[]", b"{}"]


def pieces(text, lines):
    rows = text.splitlines(keepends=True)
    return ["".join(rows[start : start + lines]) for start in range(0, len(rows), lines)]


def assembly_seeds():
    sources = [path.read_text() for folder in ("samples", "tests") for path in sorted((ROOT / folder).rglob("*.p"))]
    pages = (path.read_text() for path in sorted((ROOT / "docs").glob("*.md")))
    sources += [block for page in pages for block in re.findall(r"^```asm.*?\n(.*?)^```", page, re.M | re.S)]
    directives = {
        word for path in ROOT.glob("isa/assembly/*.py") for word in re.findall(r'"(\.\w+)"', path.read_text())
    }
    return sources + [f" .target {name}\n {word} a, 1\n" for name in ("c80", "hexagon") for word in sorted(directives)]


def description_seeds():
    texts = [path.read_text() for path in sorted([*FOLDER.glob("*.isa"), *ROOT.glob("samples/machines/*.isa")])]
    start = 'machine m\nregisters r0..r7\nvariables r = r0..r7\noperand R = r\nclass c\nc "nop"\n'
    whole = [text for text in texts if len(text) < LONGEST_INPUT]
    return whole + [start + piece for text in texts for piece in pieces(text, 8)]


PARSERS = {
    "assembly": (".p", assembly_seeds, lambda path: print_program(read_file(path))),
    "descriptions": (".isa", description_seeds, lambda path: load_machine(str(path))),
    "rules": (".rules", lambda: pieces(STANDARD.read_text(), 5), read_rules),
}


class Fuzzer:
    def __init__(self, parser, scratch, keep):
        suffix, seeds, self.read = PARSERS[parser]
        self.seeds, self.path, self.keep = [seed.encode() for seed in seeds()], scratch / f"input{suffix}", keep
        self.inputs, self.faults = 0, set()

    def mutate(self, data, longest, seed):
        random = Random(seed)
        if random.random() < 0.5:
            return atheris.Mutate(data, longest)
        split = random.choice([WORD.findall, WORD.findall, lambda text: text.splitlines(keepends=True)])
        parts, others = split(data), split(random.choice([data, *random.sample(self.seeds, 1)])) or EXTREMES
        place = random.randrange(len(parts) + 1)
        new = [random.choice(random.choice([others, others, EXTREMES]))] * random.choice([0, 1, 1, 1, 1, 2, 300])
        parts[place : place + random.randrange(2)] = new
        return b"".join(parts)[:longest]

    def attempt(self, data):
        self.inputs += 1
        self.path.write_bytes(data)
        try:
            self.read(self.path)
        except Error:
            pass
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            if (place := (type(error), frame.filename, frame.lineno)) not in self.faults:
                self.faults.add(place)
                traceback.print_exception(error, limit=-3)
                (self.keep / f"fault{len(self.faults)}{self.path.suffix}").write_bytes(data)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parser", choices=PARSERS)
    parser.add_argument("--seconds", type=int, default=600, help="of processor time")
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    args = parser.parse_args()
    scratch = tempfile.TemporaryDirectory()
    corpus, keep = Path(scratch.name, "corpus"), args.keep or Path(scratch.name)
    for folder in (corpus, keep):
        folder.mkdir(parents=True, exist_ok=True)
    fuzzer = Fuzzer(args.parser, Path(scratch.name), keep)
    for number, seed in enumerate(fuzzer.seeds):
        (corpus / str(number)).write_bytes(seed)
    for name in builtin_names():
        load_machine(name)

    def attempt(data):
        fuzzer.attempt(data)
        if resource.getrusage(resource.RUSAGE_SELF).ru_utime > args.seconds:
            print(f"{args.parser}: {fuzzer.inputs} inputs in {args.seconds} s, {len(fuzzer.faults)} faults", flush=True)
            scratch.cleanup()
            os._exit(bool(fuzzer.faults))  # libFuzzer would take SystemExit for a crash

    flags = [f"-max_len={LONGEST_INPUT}", f"-timeout={PATIENCE}", f"-artifact_prefix={keep}/", "-rss_limit_mb=4096"]
    atheris.Setup([sys.argv[0], *flags, "-verbosity=0", str(corpus)], attempt, custom_mutator=fuzzer.mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
