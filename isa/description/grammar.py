"""The grammar of .isa files, for ply. An entry starts in column 1 and runs on over indented lines."""

import re
from dataclasses import replace
from functools import cache
from typing import Any

from ply import lex, yacc

from isa.description.templates import instances
from isa.description.tree import (
    Alternative,
    Declaration,
    Definition,
    Entry,
    Hole,
    Mode,
    Node,
    Rule,
    Template,
    Word,
    fault,
)
from isa.diagnostics import Span

KEYWORDS = ("mode", "def", "rule", "do", "where", "let", "if", "then", "jump", "trap", "and", "or", "not")
QUOTING = (
    "machine",
    "extends",
    "extension",
    "helper",
    "inline",
    "abi",
)  # would look like instructions, as a string may follow them
LONGEST_RANGE = 1024
TALLEST_TREE = 64


def parse(text: str, file: str) -> list[Entry]:
    parser, lexer = _tools()
    lexer = lexer.clone()
    lexer.file, lexer.lines, lexer.lineno = file, [*text.split("\n"), ""], 1
    entries: list[Entry] = parser.parse(text + "\n", lexer=lexer)
    return [each for entry in entries for each in (instances(entry) if isinstance(entry, Alternative) else [entry])]


@cache
def _tools() -> tuple[Any, Any]:
    return yacc.yacc(module=_Grammar(), write_tables=False, debug=False), lex.lex(module=_Tokens())


def _span(lexer: Any, line: int, position: int) -> Span:
    return Span(lexer.file, line, position - lexer.lexdata.rfind("\n", 0, position), lexer.lines[line - 1])


def _at(p: Any, index: int = 1) -> Span:
    return _span(p.lexer, p.lineno(index), p.lexpos(index))


def _node(head: str, parts: tuple[Node, ...], at: Span, word: Word = "") -> Node:
    height = 1 + max((part.height for part in parts), default=0)
    if height > TALLEST_TREE:
        raise fault(at, f"operators nest deeper than the limit of {TALLEST_TREE}")
    return Node(head, parts, at, word, height)


def _template(text: str, at: Span) -> Template:
    parts: list[str | Hole] = []
    for index, piece in enumerate(re.split(r"\{(\w+:\w+)\}", text)):
        if index % 2:
            parts.append(Hole(*piece.split(":")))
        elif "{" in piece or "}" in piece:
            raise fault(at, f"`{piece.strip()}` is not an operand", "write an operand as `{name:Kind}`")
        elif piece:
            parts.append(piece)
    return tuple(parts)


def _range(first: str, last: str, at: Span) -> tuple[str, ...]:
    stem = first.rstrip("0123456789")
    low, high = first[len(stem) :], last.removeprefix(stem)
    if not (low and high.isdecimal() and 0 <= int(high) - int(low) < LONGEST_RANGE):
        raise fault(at, f"`{first}..{last}` is not a range of at most {LONGEST_RANGE} names, like `r0..r7`")
    return tuple(f"{stem}{number}" for number in range(int(low), int(high) + 1))


class _Tokens:
    tokens = (
        "NAME",
        "NUMBER",
        "STRING",
        "END",
        "ELSE",
        "DOTS",
        "QUOTING",
        "SHIFT",
        "COMPARE",
        *map(str.upper, KEYWORDS),
    )
    literals = "=()[]{},;?:+-*&|^~"
    t_ignore = " \t\r"
    t_ignore_comment = r"\#[^\n]*"
    t_DOTS = r"\.\."

    def t_SHIFT(self, t: Any) -> Any:
        r"<<|>>"
        return t

    def t_COMPARE(self, t: Any) -> Any:
        r"==|!=|<=|>=|<|>"
        return t

    def t_ELSE(self, t: Any) -> Any:
        r'\|(?=[ \t]*")'
        return t

    def t_END(self, t: Any) -> Any:
        r"\n(?:[ \t\r]*(?:\#[^\n]*)?\n)*"
        t.lexer.lineno += t.value.count("\n")
        return None if t.lexer.lexdata.startswith((" ", "\t"), t.lexer.lexpos) else t

    def t_NUMBER(self, t: Any) -> Any:
        r"0x[0-9a-fA-F]{1,16}\b|[0-9]{1,20}\b"
        t.value = int(t.value, 16 if "x" in t.value else 10)
        return t

    def t_NAME(self, t: Any) -> Any:
        r"(?:[A-Za-z_]|\$\d)(?:\w|\$\d)*"
        t.type = t.value.upper() if t.value in KEYWORDS else "QUOTING" if t.value in QUOTING else "NAME"
        return t

    def t_STRING(self, t: Any) -> Any:
        r'"[^"\n]*"'
        t.value = t.value[1:-1]
        return t

    def t_error(self, t: Any) -> None:
        raise fault(_span(t.lexer, t.lineno, t.lexpos), f"unexpected `{t.value[0]}`")


class _Grammar:
    tokens = _Tokens.tokens
    start = "file"
    precedence = (
        ("right", "?", ":"),
        ("left", "OR"),
        ("left", "AND"),
        ("right", "NOT"),
        ("nonassoc", "COMPARE"),
        ("left", "|"),
        ("left", "^"),
        ("left", "&"),
        ("left", "SHIFT"),
        ("left", "+", "-"),
        ("left", "*"),
        ("right", "~"),
        ("left", "["),
    )

    def p_error(self, t: Any) -> None:
        what = "the end of the entry" if t.type == "END" else f"`{t.value}`"
        raise fault(_span(t.lexer, t.lineno, t.lexpos), f"did not expect {what} here")

    def p_file(self, p: Any) -> None:
        """file :
        | file END
        | file entry END"""
        p[0] = p[1] if len(p) > 1 else []
        if len(p) == 4:
            p[0].append(p[2])

    def p_declaration(self, p: Any) -> None:
        """entry : NAME attributes
        | NAME plain words attributes"""
        words = p[2] + p[3] if len(p) == 5 else ()
        p[0] = Declaration(p[1], "", words, p[len(p) - 1], _at(p))

    def p_quoting_declaration(self, p: Any) -> None:
        """entry : QUOTING words attributes"""
        p[0] = Declaration(p[1], "", p[2], p[3], _at(p))

    def p_named_declaration(self, p: Any) -> None:
        """entry : NAME NAME '=' words attributes"""
        p[0] = Declaration(p[1], p[2], p[4], p[5], _at(p))

    def p_instruction(self, p: Any) -> None:
        """entry : NAME spellings attributes where
        | NAME spellings attributes statements where"""
        action = p[4] if len(p) == 6 else None
        p[0] = Alternative(_at(p), p[2][1], p[3], None, action, p[len(p) - 1], family=p[1])

    def p_mode(self, p: Any) -> None:
        """entry : MODE NAME parameters attributes alternatives"""
        shared = (replace(a, parameters=p[3], attributes={**p[4], **a.attributes}) for a in p[5])
        p[0] = Mode(p[2], tuple(shared), _at(p, 2))

    def p_definition(self, p: Any) -> None:
        """entry : DEF NAME parameters value action"""
        p[0] = Definition(p[2], Alternative(_at(p), value=p[4], action=p[5], parameters=p[3]), _at(p, 2))

    def p_rule(self, p: Any) -> None:
        """entry : RULE STRING attributes ':' expr where"""
        p[0] = Rule(p[2], p[5], _at(p), p[3], p[6])

    def p_alternative(self, p: Any) -> None:
        """alternative : spellings attributes value action where"""
        p[0] = Alternative(p[1][0], p[1][1], p[2], p[3], p[4], p[5])

    def p_spellings(self, p: Any) -> None:
        """spellings : STRING
        | spellings STRING"""
        last = len(p) - 1
        at, earlier = p[1] if last == 2 else (_at(p), ())
        p[0] = at, (*earlier, _template(p[last], _at(p, last)))

    def p_optional(self, p: Any) -> None:
        """value :
        | '=' expr
        action :
        | DO statements
        where :
        | WHERE expr"""
        p[0] = p[2] if len(p) > 1 else None

    def p_list(self, p: Any) -> None:
        """alternatives : alternative
        | alternatives ELSE alternative
        names : NAME
        | names ',' NAME
        arguments : expr
        | arguments ',' expr"""
        p[0] = (p[1],) if len(p) == 2 else (*p[1], p[3])

    def p_parameters(self, p: Any) -> None:
        """parameters :
        | '(' names ')'"""
        p[0] = p[2] if len(p) > 1 else ()

    def p_attributes(self, p: Any) -> None:
        """attributes :
        | '[' settings ']'"""
        p[0] = dict(p[2]) if len(p) > 1 else {}

    def p_concatenation(self, p: Any) -> None:
        """settings :
        | settings setting
        words :
        | words word"""
        p[0] = p[1] + p[2] if len(p) > 1 else ()

    def p_setting(self, p: Any) -> None:
        """setting : NAME
        | NAME '=' word
        | NAME '=' '(' words ')'"""
        p[0] = ((p[1], {2: (1,), 4: p[len(p) - 1], 6: p[len(p) - 2]}[len(p)]),)

    def p_word(self, p: Any) -> None:
        """plain : NAME
        | NUMBER
        word : STRING"""
        p[0] = (p[1],)

    def p_plain_word(self, p: Any) -> None:
        """word : plain"""
        p[0] = p[1]

    def p_negative_word(self, p: Any) -> None:
        """word : '-' NUMBER"""
        p[0] = (-p[2],)

    def p_range(self, p: Any) -> None:
        """plain : NAME DOTS NAME"""
        p[0] = _range(p[1], p[3], _at(p))

    def p_statements(self, p: Any) -> None:
        """statements : statement
        | statements ';' statement"""
        p[0] = _node("block", (p[1],) if len(p) == 2 else (*p[1].parts, p[3]), p[1].at)

    def p_group(self, p: Any) -> None:
        """statement : '{' statements '}'
        expr : '(' expr ')'"""
        p[0] = p[2]

    def p_assignment(self, p: Any) -> None:
        """statement : NAME '=' expr"""
        p[0] = _node("assign", (p[3],), _at(p), p[1])

    def p_store(self, p: Any) -> None:
        """statement : NAME '[' expr ']' '=' expr"""
        p[0] = _node("store", (p[3], p[6]), _at(p), p[1])

    def p_let(self, p: Any) -> None:
        """statement : LET NAME '=' expr"""
        p[0] = _node("let", (p[4],), _at(p), p[2])

    def p_if(self, p: Any) -> None:
        """statement : IF expr THEN statement"""
        p[0] = _node("if", (p[2], p[4]), _at(p))

    def p_control(self, p: Any) -> None:
        """statement : JUMP expr
        | TRAP"""
        p[0] = _node(p[1], tuple(p[2:]), _at(p))

    def p_call(self, p: Any) -> None:
        """statement : NAME '(' arguments ')'
        expr : NAME '(' arguments ')'"""
        p[0] = _node("call", p[3], _at(p), p[1])

    def p_name(self, p: Any) -> None:
        """expr : NAME"""
        p[0] = _node("name", (), _at(p), p[1])

    def p_number(self, p: Any) -> None:
        """expr : NUMBER"""
        p[0] = _node("number", (), _at(p), p[1])

    def p_binary(self, p: Any) -> None:
        """expr : expr OR expr
        | expr AND expr
        | expr COMPARE expr
        | expr '|' expr
        | expr '^' expr
        | expr '&' expr
        | expr SHIFT expr
        | expr '+' expr
        | expr '-' expr
        | expr '*' expr"""
        p[0] = _node("call", (p[1], p[3]), _at(p, 2), p[2])

    def p_unary(self, p: Any) -> None:
        """expr : NOT expr
        | '~' expr
        | '-' expr %prec '~'"""
        p[0] = _node("call", (p[2],), _at(p), "negate" if p[1] == "-" else p[1])

    def p_choice(self, p: Any) -> None:
        """expr : expr '?' expr ':' expr"""
        p[0] = _node("?", (p[1], p[3], p[5]), _at(p, 2))

    def p_index(self, p: Any) -> None:
        """expr : expr '[' expr ']'
        | expr '[' expr ':' expr ']'"""
        if p[1].head == "name" and re.fullmatch(r"mem\d+", p[1].word) and len(p) == 5:
            p[0] = _node("load", (p[3],), p[1].at, p[1].word)
        else:
            p[0] = _node("call", (p[1], p[3], p[len(p) - 2]), _at(p, 2), "bits")
