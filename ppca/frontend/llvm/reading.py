"""Read LLVM IR of any recent version into a `Module`.

llvmlite parses, verifies and upgrades it, gives each loop a preheader and one latch, and turns switches into branches.
Its objects do not show predicates, flags, initial values or lines, so the module is taken from the one canonical
form in which it prints: an instruction to a line, with every value named.
"""

import re
from collections.abc import Callable, Iterator
from typing import TypeVar

from llvmlite import binding

from isa.diagnostics import Diagnostic, Error, Span
from ppca.frontend.llvm.places import Places, unescaped, unquoted
from ppca.frontend.llvm.syntax import (
    POINTER,
    VOID,
    Aggregate,
    Function,
    Global,
    Instruction,
    Local,
    Module,
    Number,
    Passing,
    Type,
    Value,
    Variable,
    refusal,
)

Item = TypeVar("Item")

FLOATING = "floating point"
CASTS = ("trunc", "zext", "sext", "ptrtoint", "ptrtoaddr", "inttoptr", "bitcast")
BINARY = ("add", "sub", "mul", "and", "or", "xor", "shl", "lshr", "ashr", "udiv", "sdiv", "urem", "srem")
ORDERINGS = frozenset({"unordered", "monotonic", "acquire", "release", "seq_cst"})
_REALS = {"half": 16, "bfloat": 16, "float": 32, "double": 64, "fp128": 128, "ppc_fp128": 128, "x86_fp80": 128}
_NUMBERS = {"true": 1, "false": 0, "null": 0, "zeroinitializer": 0, "undef": 0, "poison": 0}
_REFUSED = {
    **dict.fromkeys(("fadd", "fsub", "fmul", "fdiv", "frem", "fneg", "fcmp"), FLOATING),
    **dict.fromkeys(("fptosi", "fptoui", "sitofp", "uitofp", "fpext", "fptrunc"), FLOATING),
    **dict.fromkeys(("extractelement", "insertelement", "shufflevector", "splat"), "vector types"),
    **dict.fromkeys(("atomicrmw", "cmpxchg", "fence"), "atomic operations other than loads and stores"),
    **dict.fromkeys(("indirectbr", "blockaddress"), "computed `goto`"),
    **dict.fromkeys(("invoke", "landingpad", "resume"), "exceptions"),
    **dict.fromkeys(("asm", "callbr"), "inline assembly"),
    "va_arg": "variable arguments",
}
_TOKEN = re.compile(r'[%@!c]?"[^"]*"|[%@!#]?[-+\w.$]+|\S')
_TYPE_START = re.compile(rf"[%\[{{<]|(i\d+|ptr|void|metadata|{'|'.join(_REALS)})$")
_VALUE_START = re.compile(
    rf"""[-%@!\[{{<\d,)]|c"|({"|".join([*_NUMBERS, *CASTS, *BINARY, *_REFUSED])}|getelementptr|)$"""
)
_DEBUG = re.compile(r"!dbg (!\d+)")
_NAMING = re.compile(r'\s*#dbg_(?:value|declare|assign)\(\w+ %("[^"]*"|[^,]*), (!\d+), !DIExpression\(\)')
_UNOPTIMIZED = re.compile(r"^((?:attributes|define) .*?) optnone\b", re.M)  # every pass would skip such a function
_BARRIER = re.compile(r'call void asm sideeffect "", "[^"=+]*"\(')


def read_module(text: str, file: str) -> Module:
    return _ModuleReader(_canonical(text, file), text, file).read()


def for_no_processor(ir: str) -> str:
    """LLVM aborts on a function that is meant for another processor than the one at hand."""
    return re.sub(r'"(?:target-cpu|target-features|tune-cpu|target-abi)"="[^"]*"', '"any-cpu"', ir)


def _canonical(text: str, file: str) -> str:
    text, unoptimized = _UNOPTIMIZED.subn(r"\1", for_no_processor(text.removeprefix("\ufeff")))
    try:
        module = binding.parse_assembly(text.encode(errors="replace").decode())
        module.verify()
    except RuntimeError as fault:
        found = re.search(r"<string>:(\d+):(\d+): error: (.*)\n(.*)", str(fault))
        at = Span(file, int(found[1]), int(found[2]), found[4]) if found else Span(file, 1)
        raise Error(Diagnostic(found[3] if found else f"this is not valid LLVM IR: {str(fault).strip()}", at)) from None
    binding.initialize_native_target()
    host = binding.Target.from_default_triple().create_target_machine()  # none of these passes asks it anything
    passes = binding.create_new_module_pass_manager()
    if unoptimized:
        passes.add_sroa_pass()
    passes.add_lower_switch_pass()
    passes.add_loop_simplify_pass()
    passes.add_instruction_namer_pass()
    passes.run(module, binding.create_pass_builder(host, binding.create_pipeline_tuning_options()))
    return str(module)


class _ModuleReader:
    def __init__(self, canonical: str, written: str, file: str) -> None:
        self.lines, self.written, self.file = iter(canonical.split("\n")), written, file
        self.places = Places(canonical)
        self.types: dict[str, Type | str] = dict(re.findall(r"^(%.*) = type (.*)$", canonical, re.M))

    def read(self) -> Module:
        module = Module([], {})
        for text in self.lines:
            if text.startswith("module asm"):
                raise refusal(_REFUSED["asm"], Span(self.file, 1))
            if text.startswith("@") and not text.startswith(("@llvm.used", "@llvm.compiler.used")):
                module.variables.append(self._line(text, self._written_at(text)).variable())
            elif text.startswith(("define ", "declare ")):
                function = self._line(text, self._written_at(text)).function()
                module.functions[function.name] = function
                if text.startswith("define "):
                    self._body(function)
        return module

    def _written_at(self, text: str) -> Span:
        """Where the IR itself defines the first symbol of `text`, for want of a line of C."""
        symbol = next(token for token in _TOKEN.findall(text) if token.startswith("@"))
        if self.file.lower().endswith(".ll") and (
            found := re.search(rf"^(define .*)?{re.escape(symbol)}[ (].*", self.written, re.M)
        ):
            return Span(self.file, self.written.count("\n", 0, found.start()) + 1, 1, found[0].rstrip())
        return Span(self.file, 1)

    def _line(self, text: str, otherwise: Span | None) -> "_Line":
        node = _DEBUG.search(text)
        return _Line(text, self.types, (node and self.places.span(node[1])) or otherwise)

    def _body(self, function: Function) -> None:
        block, at = list[Instruction](), function.at
        for text in iter(self.lines.__next__, "}"):
            if naming := _NAMING.match(text):
                function.names.setdefault(unquoted(naming[1]), self.places.name(naming[2]))
            elif text[:1] not in " ":
                block = function.blocks.setdefault(unquoted(_TOKEN.findall(text)[0]), [])
            elif text and not text.lstrip().startswith("#dbg_"):
                line = self._line(text, at)
                block.append(Instruction("barrier", at=line.at) if _BARRIER.search(text) else line.instruction())
                at = line.at


class _Line:
    """Recursive descent. What follows the last operand is only searched for attributes."""

    def __init__(self, text: str, types: dict[str, Type | str], at: Span | None) -> None:
        self.tokens: list[str] = ["", *reversed(_TOKEN.findall(text))]
        self.types, self.at = types, at

    @property
    def next(self) -> str:
        return self.tokens[-1]

    def take(self) -> str:
        return self.tokens.pop()

    def accept(self, token: str) -> bool:
        return self.next == token and bool(self.take())

    def symbol(self) -> str:
        return unquoted(self.take()[1:])

    def items(self, read: Callable[[], Item], closer: str) -> list[Item]:
        found = []
        while not self.accept(closer):
            found.append(read())
            self.accept(",")
        return found

    def later(self, word: str, default: str) -> str:
        """The token after `word` in the rest of the line."""
        return self.tokens[self.tokens.index(word) - 1] if word in self.tokens else default

    def attributes(self, end: re.Pattern[str]) -> tuple[frozenset[str], Passing]:
        words, passing = set(), Passing()
        while not end.match(self.next):
            words.add(word := self.take())
            if word == "align":
                passing = passing._replace(alignment=int(self.take()))
            elif word == "byval" and self.accept("("):
                passing = passing._replace(copied=self.items(self.type, ")")[0])
            elif self.next == "(":
                self.skip_group()
        extension = "sext" if "signext" in words else "zext" if "zeroext" in words else ""
        return frozenset(words), passing._replace(extension=extension, restricted="noalias" in words)

    def skip_group(self) -> list[str]:
        tokens = [self.take()]
        while tokens.count("(") > tokens.count(")"):
            tokens.append(self.take())
        return tokens

    def type(self) -> Type:
        token = self.take()
        if token == "{" or (token == "<" and self.accept("{")):
            members = self.items(self.type, "}")
            return Type.structure(members, packed=token == "<" and self.accept(">"))
        if token in "[<":
            count, _, element, _ = int(self.take()), self.take(), self.type(), self.take()
            array = Type(count * element.size, element.alignment, element=element)
            return array if token == "[" else array._replace(alignment=array.size, foreign="vector types")
        if token.startswith("%"):
            if isinstance(body := self.types[token], str):
                body = self.types[token] = _Line(body, self.types, self.at).type()
            return body
        if token in _REALS:
            return Type.scalar(_REALS[token], FLOATING)
        if token == "ptr" and self.next == "addrspace":
            raise refusal("address spaces", self.at)
        return POINTER if token == "ptr" else Type.scalar(int(token[1:])) if token[1:].isdigit() else VOID

    def typed(self) -> Value:
        self.accept(",")
        return self.value(self.type())

    def value(self, kind: Type) -> Value:
        token = self.next
        if token[0] in "%@":
            return (Local if token[0] == "%" else Global)(kind, self.symbol())
        if token in (*CASTS, *BINARY, "getelementptr"):
            return self.constant_expression(kind)
        self.take()
        if token in _NUMBERS or re.fullmatch(r"-?\d+", token):
            return Number(kind, _NUMBERS[token] if token in _NUMBERS else int(token))
        if token.startswith('c"'):
            return Aggregate(kind, tuple(Number(Type.scalar(8), byte) for byte in unescaped(token[1:])))
        if kind.foreign or token not in "[{<":
            raise refusal(kind.foreign or _REFUSED.get(token, f"`{token}`"), self.at)
        if token == "<":  # a packed structure stands in `<{ }>`
            members, _ = self.value(kind), self.take()
            return members
        return Aggregate(kind, tuple(self.items(self.typed, "]" if token == "[" else "}")))

    def constant_expression(self, kind: Type) -> Instruction:
        made = Instruction(self.take(), kind, at=self.at)
        while not self.accept("("):
            self.take()
        if made.opcode == "getelementptr":
            made.pointee = self.type()
        while not self.accept(")"):
            made.operands.append(self.typed())
            if self.accept("to"):
                self.type()
        return made

    def variable(self) -> Variable:
        name, _ = self.symbol(), self.take()
        words, _ = self.attributes(_TYPE_START)
        if words.isdisjoint(("global", "constant")) or "thread_local" in words or name.startswith("llvm."):
            what = "thread-local data" if "thread_local" in words else "aliases and constructors"
            raise refusal(f"{what}, as `{name}` needs", self.at)
        kind = self.type()
        initial = self.value(kind) if words.isdisjoint(("external", "extern_weak", "available_externally")) else None
        alignment, section = int(self.later("align", str(kind.alignment))), unquoted(self.later("section", ""))
        return Variable(name, words, initial, alignment, section, self.at)

    def function(self) -> Function:
        defined = self.take() == "define"
        words, returning = self.attributes(_TYPE_START)
        result, name, _ = self.type(), self.symbol(), self.take()
        if defined and "..." in self.tokens:
            raise refusal(_REFUSED["va_arg"], self.at)
        passed = self.items(self.argument, ")") if defined else []
        parameters = [(value, passing) for value, passing in passed if isinstance(value, Local)]
        return Function(name, words, result, returning, parameters, unquoted(self.later("section", "")), self.at)

    def argument(self) -> tuple[Value, Passing]:
        kind = self.type()
        _, passing = self.attributes(_VALUE_START)
        if kind == VOID:  # metadata
            self.take()
        return Number(kind, 0) if kind == VOID else self.value(kind), passing

    def instruction(self) -> Instruction:
        name = self.symbol() if self.tokens[-2] == "=" else ""
        self.accept("=")
        made = Instruction(self.take(), name=name, at=self.at)
        if made.opcode in ("tail", "musttail", "notail"):
            made.opcode = self.take()
        if made.opcode in ("br", "unreachable"):
            made.operands = [self.typed()] if self.next == "i1" else []
            made.labels = list(self.labels())
            return made
        if made.opcode in _REFUSED:
            raise refusal(_REFUSED[made.opcode], self.at)
        made.words, _ = self.attributes(_TYPE_START)
        made.type = self.type()
        self.operands(made)
        made.words |= ORDERINGS.intersection(self.tokens)
        made.alignment = int(self.later("align", str(made.alignment)))
        if foreign := next((each.type.foreign for each in (made, *made.operands) if each.type.foreign), ""):
            raise refusal(foreign, self.at)
        return made

    def labels(self) -> Iterator[str]:
        while self.next:
            if self.take() == "label":
                yield self.symbol()

    def operands(self, made: Instruction) -> None:
        """`made.type` is the first type of the line, and becomes that of the result."""
        first = made.type
        match made.opcode:
            case "call":
                self.call(made)
            case "phi":
                while self.accept("["):
                    made.operands.append(self.value(first))
                    _, label, _, _ = self.take(), self.symbol(), self.take(), self.accept(",")
                    made.labels.append(label)
            case "alloca" | "getelementptr" | "load":
                made.pointee, made.type = first, first if made.opcode == "load" else POINTER
                made.operands = self.more_operands()
            case "ret" | "store" | "select" | "freeze" | "insertvalue":
                made.operands = [self.value(first), *self.more_operands()] if first != VOID else []
                made.type = made.operands[1].type if made.opcode == "select" else first
            case "extractvalue":
                whole, _, index = self.value(first), self.take(), int(self.take())
                made.operands, made.type = [whole, Number(POINTER, index)], first.member(index)[1]
            case opcode if opcode in CASTS:
                made.operands, _, made.type = [self.value(first)], self.take(), self.type()
            case opcode if opcode in (*BINARY, "icmp"):
                left, _, right = self.value(first), self.take(), self.value(first)
                made.operands, made.type = [left, right], Type.scalar(1) if opcode == "icmp" else first
            case opcode:
                raise refusal(f"`{opcode}`", self.at)

    def more_operands(self) -> list[Value]:
        found = []
        while self.next == "," and _TYPE_START.match(self.tokens[-2]):
            found.append(self.typed())
        return found

    def call(self, made: Instruction) -> None:
        fixed = self.skip_group() if self.next == "(" else []
        callee, _ = self.value(POINTER), self.take()
        passed = self.items(self.argument, ")")
        if "..." in fixed:
            raise refusal(f"calls with {_REFUSED['va_arg']}", self.at)
        made.operands, made.passing = [value for value, _ in passed], [passing for _, passing in passed]
        if '"align"' in self.tokens:
            del self.tokens[self.tokens.index('"align"') - 1 :]
            pointer, boundary, *offset = self.items(self.typed, ")")
            if isinstance(boundary, Number) and not offset:
                made.operands, made.alignment = [*made.operands, pointer], boundary.value
        made.operands.append(callee)
