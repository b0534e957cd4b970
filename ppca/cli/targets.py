"""`ppca targets`: list the machines, or check one and show which of its classes issue together."""

import argparse

from rich import box
from rich.console import Console
from rich.table import Table

from isa.description.checks import check_machine
from isa.forms import SETTING_TYPES
from isa.machine import Machine
from isa.packets import Groups, Matrix
from isa.select.basics import lacking_basics
from isa.targets import builtin_names, load_machine


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME|FILE.isa")


def run(args: argparse.Namespace) -> int:
    if args.name is None:
        for name in builtin_names():
            print(f"{name:<11} {load_machine(name).summary}")
        return 0
    machine = load_machine(args.name)
    check_machine(machine)
    print(f"{machine.name}: {machine.summary}".removesuffix(": "))
    for name, value in machine.parameters.items():
        print(f"parameter {name} = {value}")
    for name, each in machine.classes.items():
        print(f"class {name}: {' '.join(map(str, each.registers))}")
    match machine.packing.model:
        case Matrix(_, width):
            print(f"up to {width} operations issue together")
        case Groups(groups):
            print("groups: " + ", ".join(map(" + ".join, groups)))
    for rule in machine.packing.rules:
        print(f"rule: {rule.message}")
    if own := sorted(machine.packing.nop.form.settings.declared - SETTING_TYPES.keys()):
        print(f"settings that only its own rules and modes read: {' '.join(own)}")
    print(f"basics that it lacks: {', '.join(lacking_basics(machine)) or 'none'}")
    print("parallelism matrix (may two classes share a packet?)")
    Console(markup=False, highlight=False, width=400).print(_matrix(machine))
    return 0


def _matrix(machine: Machine) -> Table:
    families = machine.packing.families
    table = Table("", *families, "slots", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for (name, demand), row in zip(families.items(), machine.packing.matrix, strict=True):
        table.add_row(name, *("true" if allowed else "false" for allowed in row), " ".join(demand.slots))
    return table
