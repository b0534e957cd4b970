"""Choose a class for each variable, on a machine that has several for words. All start in the roomiest."""

from collections import Counter, defaultdict

from isa.semantics import Apply, Const, Load, Read, Write
from isa.values import Register
from ppca.frontend.llvm.induction import addresses
from ppca.frontend.llvm.selection import Selector
from ppca.frontend.llvm.ssa import Graph, Step
from ppca.frontend.llvm.syntax import WORD


def base_kinds(selector: Selector) -> list[str]:
    """The classes that an address may be in."""
    pointer = selector.sample("pointer")
    load = Write(selector.sample("loaded"), Load(pointer, WORD))
    kinds = [kind for kind in selector.machine.kinds(WORD) if selector.is_single([load], {pointer.register: kind})]
    return kinds or [selector.kind]


def place_pointers(graph: Graph, selector: Selector) -> None:
    """Each pointer goes to the class of bases that has least to do in its block, so that accesses can pair."""
    kinds = base_kinds(selector)
    if kinds == [selector.kind]:
        return
    phis = {phi: list(incoming.values()) for block in graph.blocks for phi, incoming in block.phis.items()}
    for _, block in sorted(zip(graph.depths(), graph.blocks, strict=True), key=lambda each: -each[0]):
        load = Counter[str]()
        for address in (address for step in block.steps for address in addresses(step)):
            family, pending = list[Register](), [address]
            while pending:
                if isinstance(atom := pending.pop(), Read) and atom.register.virtual and atom.register not in family:
                    family.append(atom.register)
                    match graph.defining(atom):
                        case Apply("add", (base, _)):
                            pending.append(base)
                    pending += phis.get(atom.register, ())
            placed = next((graph.kinds[each] for each in family if each in graph.kinds), None)
            kind = placed or min(kinds, key=load.__getitem__)
            graph.kinds |= {each: graph.kinds.get(each, kind) for each in family}
            load[kind] += bool(family)


def avoid_moves(graph: Graph, selector: Selector) -> None:
    """Put a variable of a loop in the class that its operations keep moving it to. Needs a graph without phis."""
    machine = selector.machine
    steps: dict[Register, list[tuple[int, Step]]] = defaultdict(list)
    for depth, block in zip(graph.depths(), graph.blocks, strict=True):
        for step in block.steps if depth and len(machine.kinds(WORD)) > 1 else ():
            for variable in dict.fromkeys([*step.reads, *filter(None, [step.target])]):
                steps[variable].append((16 ** min(depth, 6), step))
    for variable, own in steps.items():
        wanted = [graph.kinds.get(variable, variable.kind)]
        for _, step in own:
            code = selector.code([step.effect], graph.kinds, lambda kind: machine.variable("moved", kind)) or ()
            for op in code:
                match op.effects[-1]:
                    case Write(Read(a), Read(b), Const(1)) if variable.units in (a.units, b.units):
                        wanted += (each.kind for each in (a, b) if each.virtual and each.width == variable.width)
        roomy = [kind for kind in dict.fromkeys(wanted) if len(machine.classes[kind].registers) > 1] or wanted[:1]

        def cost(kind: str, variable: Register = variable, own: list[tuple[int, Step]] = own) -> float:
            return sum(weight * selector.cost(step.effect, graph.kinds | {variable: kind}) for weight, step in own)

        graph.kinds[variable] = min(roomy, key=cost) if len(roomy) > 1 else roomy[0]
