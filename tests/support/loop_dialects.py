"""How each built-in machine spells the statements of a generated loop. Each method returns lines."""

from typing import ClassVar

JOINED = "|| "


class Hexagon:
    arguments = ("r0", "r1", "r2")
    classes: ClassVar = {"x": "r", "y": "r", "value": "r", "temporary": "r", "count": "r"}
    closings = ("hardware", "hardware", "hardware", "down", "up", "pointer")
    values, window = 4, 5  # carried variables, and how many recent results may be read
    operators: ClassVar = [
        "{d} = add({a},{b})",
        "{d} = sub({a},{b})",
        "{d} = xor({a},{b})",
        "{d} = mpyi({a},{b})",
        "{d} = max({a},{b})",
        "{d} = add({a},##74565)",
        "{d} = add({a}.l,{b}.l):sat",
        "{d} = or({a},#5)\n{d} += mpyi({a},{b})",
        "pair = mpy({a},{b})\n{d} = add(pair.lo,pair.hi)",
        "pair.lo = {a}\npair.hi = {b}\npair = asl(pair,#7)\n{d} = pair.hi",
        "test = cmp.gt({a},{b})\n{d} = mux(test,{a},#3)",
        "test = cmp.gtu({a},{b})\nif (test) {d} = add({a},#1)\nif (!test) {d} = add({b},#2)",
    ]
    updates: ClassVar = [
        "{d} = add({d},{a})",
        "{d} += mpyi({a},{b})",
        "{d} ^= lsr({a},#3)",
        "test = cmp.gt({a},{b})\nif (test) {d} = {a}",
        "{{ test = cmp.gt({a},{b}); if (test.new) {d} = add({d},#1) }}",
        "test = cmp.gt({a},{d})\nif (test) {d} = add({d},{b})\nif (!test) {d} = sub({d},{a})",
        "{d} = add({d},{a})\ntest = cmp.gtu({d},{b})\nif (test) {d} = sub({d},{b})",
        "test = cmp.gt({a},{b})\nif (test) jump {skip}\n{d} = add({d},{a}):sat\n{skip}:",
    ]

    def enter(self):
        return [".globl f", ".reg p test", ".reg d pair", "f:", "x = r0", "y = r1", "n = r2"]

    def leave(self, result):
        return [f"r0 = {result}", "jumpr r31", ".uexit r0"]

    def copy(self, to, source):
        return [f"{to} = {source}"]

    def constant(self, to, number):
        return [f"{to} = #{number}"]

    def combine(self, operator, to, a, b):
        return [f"{to} = {operator}({a},{b})"]

    def advance(self, pointer, step):
        return [f"{pointer} = add({pointer},#{step})"]

    def swap(self, a, b):
        return [f"{{ {a} = {b}; {b} = {a} }}"]

    def access(self, stores, value, pointer, size, offset, step):
        address = f"{pointer}++#{step}" if step else f"{pointer}+#{offset}"
        place = f"mem{'w' if size == 4 else 'h'}({address})"
        return [f"{place} = {value}" if stores else f"{value} = {place}"]

    def branch(self, a, relation, b, label, holds=True):
        b = f"#{b}" if b == 0 else b
        test = f"cmp.eq({a},{b})" if relation == "!=" else f"cmp.gt({b},{a})"
        return [f"test = {test}", f"if ({'!' * ((relation == '!=') == holds)}test) jump {label}"]

    def jump(self, label):
        return [f"jump {label}"]

    def hardware(self, count, label, body):
        return [f"loop0({label},{count})", f"{label}:", *body, "{ nop }:endloop0"]


class C80:
    arguments = ("x", "y", "n")
    classes: ClassVar = {"x": "la", "y": "ga", "value": "d", "temporary": "d", "count": "d"}
    closings = ("hardware", "down", "down", "up")
    values, window = 2, 2
    operators: ClassVar = [
        "{d} = {a} + {b}",
        "{d} = {a} - {b}",
        "{d} = {a} ^ {b}",
        "{d} = {a} * {b}",
        "{d} = {a} * {b}",
        "{d} = {a} >>u 3",
        "{d} = {a} + 74565",
        "{d} = {a} - {b}\n{d} =[lt] {a}",
    ]
    updates: ClassVar = [
        "{d} = {d} + {a}",
        "{d} = {d} ^ {a}",
        "a15 = {a} - {b}\n{d} =[gt] {a}",
        "a15 = {a} - {d}\n{d} =[gt] {b}\n{d} =[le] {d} + {a}",
        "a15 = {a} - {b}\nbr =[lo] {skip}\n{d} = {d} + 1\n{skip}:",
    ]

    def enter(self):
        return [".linear", "f: .entry x, y, n"]

    def leave(self, result):
        return ["br = iprs", f".uexit {result}"]

    def copy(self, to, source):
        return [f"{to} = {source}"]

    constant = copy

    def combine(self, operator, to, a, b):
        sign = {"add": "+", "sub": "-", "xor": "^"}[operator]
        return [f"{to} = {a} {sign} {b}"]

    def advance(self, pointer, step):
        return [f"{pointer} = {pointer} {'+' if step > 0 else '-'} {abs(step)}"]

    def swap(self, a, b):
        return [f"{a} = {b}", f"{JOINED}{b} = {a}"]

    def access(self, stores, value, pointer, size, offset, step):
        sign, equals = "+" if (step or offset) >= 0 else "-", "=" if size == 4 else "=h"
        place = f"*({pointer}{sign * 2}={abs(step)})" if step else f"*({pointer} {sign} {abs(offset)})"
        return [f"{place} {equals} {value}" if stores else f"{value} {equals} {place}"]

    def branch(self, a, relation, b, label, holds=True):
        condition = {"!=": ("z", "nz"), "<": ("ge", "lt")}[relation][holds]
        return [f"a15 = {a} - {b}"] * (b != 0) + [f"br =[{condition}] {label}"]

    def jump(self, label):
        return [f"br = {label}"]

    def hardware(self, count, label, body):
        return ["le2 = last", f"lrs2 = {count} - 1", "nop", "nop", f"{label}:", *body, "last: nop"]


class Vliw3:
    arguments = ("x", "y", "n")
    classes: ClassVar = {"x": "r", "y": "r", "value": "r", "temporary": "r", "count": "r"}
    closings = ("down", "up", "pointer")
    values, window = 4, 5
    loads: ClassVar = {4: "LOAD", 2: "LOADh"}
    stores: ClassVar = {4: "STORE", 2: "STOREh"}
    operators: ClassVar = [
        *(f"{name} {{d}},{{a}},{{b}}" for name in ("ADD", "SUB", "XOR", "MUL")),
        "SHRu {d},{a},3",
        "LESS test,{a},{b}\nSELECT {d},test,{a},{b}",
    ]
    updates: ClassVar = ["ADD {d},{d},{a}", "XOR {d},{d},{a}", "LESS test,{a},{b}\nSELECT {d},test,{a},{d}"]

    def enter(self):
        return [".reg r test", "f: .entry x, y, n"]

    def leave(self, result):
        return ["RETURN", f".uexit {result}"]

    def copy(self, to, source):
        return [f"MOVE {to},{source}"]

    def constant(self, to, number):
        return [f"MVC {to},{number}"]

    def combine(self, operator, to, a, b):
        return [f"{operator.upper()} {to},{a},{b}"]

    def advance(self, pointer, step):
        return self.combine("add" if step > 0 else "sub", pointer, pointer, abs(step))

    def swap(self, a, b):
        return [*self.copy("test", a), *self.copy(a, b), *self.copy(b, "test")]

    def access(self, stores, value, pointer, size, offset, step):
        place = f"({pointer}{offset:+})"
        line = f"{self.stores[size]} {place},{value}" if stores else f"{self.loads[size]} {value},{place}"
        return [line, *(self.advance(pointer, step) if step else ())]

    def branch(self, a, relation, b, label, holds=True):
        same, contrary = ("BTRUE", "BFALSE") if holds else ("BFALSE", "BTRUE")
        if relation == "!=":
            return [f"{same} {a},{label}"] if b == 0 else [f"EQUAL test,{a},{b}", f"{contrary} test,{label}"]
        return [f"LESS test,{a},{b}", f"{same} test,{label}"]

    def jump(self, label):
        return [f"BRANCH {label}"]


class Dsp2(Vliw3):
    """Everything goes through the accumulator, which is `test`."""

    classes: ClassVar = {"x": "ar", "y": "ar", "value": "y", "temporary": "x", "count": "ar"}
    closings = ("down",)
    values, window = 2, 2
    loads: ClassVar = {4: "LD", 2: "LDh"}
    stores: ClassVar = {4: "ST", 2: "STh"}
    operators: ClassVar = [f"{name} test,{{a}},{{b}}\nMOVE {{d}},test" for name in ("ADD", "SUB", "XOR")]
    updates: ClassVar = ["ADD test,{d},{a}\nMOVE {d},test"]

    def enter(self):
        return [".reg a test", "f: .entry x, y, n"]

    def combine(self, operator, to, a, b):
        return [*self.copy("test", a), f"{operator.upper()} test,test,{b}", *self.copy(to, "test")]

    def branch(self, a, relation, b, label, holds=True):
        condition = {"!=": ("EQ", "NE"), "<": ("GE", "INF")}[relation][holds]
        compare = [*self.copy("test", a), f"SUB test,test,{b}"] * (b != 0)
        return [*compare, f"BRANCH_{condition} test,0,{label}"]


DIALECTS = {"hexagon": Hexagon(), "c80": C80(), "vliw3": Vliw3(), "dsp2": Dsp2()}
