"""Where the chip's behaviour is unconfirmed, the output must not depend on it."""

import re

import pytest

import ppca
from tests.support.c80_words import packets

LEVELS = ["1", "2", "s"]


def built(level, results, *lines):
    source = ["", ".linear", ".entry d1, d2, d3, a0, a1, a8", *lines, "br = iprs", f".uexit {results}", ""]
    return packets(ppca.optimize("\n ".join(source), level=level).text)


def place(words, pattern):
    (number,) = [n for n, word in enumerate(words) if any(re.search(pattern, text) for text in word)]
    return number


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    ("operation", "pattern"),
    [("d4 = d4 << 3", "<< 3"), ("d4 = d4 * d4", r" \* d"), ("d4 = lmo(d4)", "lmo"), ("d4 =m d4 + d4", "=m")],
)
def test_what_may_change_the_carry_stays_out_of_its_range(operation, pattern, level):
    # The load waits for its address, which leaves the data unit idle while the carry is live.
    lines = ["d4 = *a0", operation, "a15 = d1 - d2", "a8 = *a1", "d3 =[c] *a8"]
    words = built(level, "d3, d4", *lines)
    doubtful = place(words, pattern)
    protected = any(".ncvz]" in text and re.search(pattern, text) for text in words[doubtful])
    assert protected or not place(words, "^a15") < doubtful < place(words, r"\[hs\]")


@pytest.mark.parametrize("level", LEVELS)
def test_base_is_not_read_as_data_while_it_is_modified(level):
    words = built(level, "d4, d5, a0", "d4 = a0 ^ d1", "d5 = *a0++")
    assert place(words, r"\^") != place(words, r"\+\+")


@pytest.mark.parametrize("level", LEVELS)
def test_accesses_that_may_overlap_keep_apart(level):
    words = built(level, "d4", "d4 = *a0", "*a8 = d1")
    assert place(words, r"= \*a") < place(words, r"^\*a")


@pytest.mark.parametrize("level", LEVELS)
def test_no_store_is_made_conditional(level):
    words = built(level, "d1", "a15 = d1 - d2", "br =[lt] over", "*a8 = d1", "over:")
    assert "[" not in next(text for word in words for text in word if text.startswith("*"))


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(("before", "after"), [("dint", "eint"), ("d4 = comm", "intflg = d3")])
def test_nothing_leaves_a_critical_section(before, after, level):
    words = built(level, "d4, d5", "d4 = d1", before, "d5 = *a0", "*a1 = d2", after)
    opened, closed = place(words, "dint|comm"), place(words, "eint|intflg")
    assert opened < place(words, r"= \*a") < place(words, r"^\*a") < closed


@pytest.mark.parametrize("level", LEVELS)
def test_split_multiply_stays_with_its_partner(level):
    lines = ["d0 = MIX", "d3 = *a0", "d4 =um d1 * d2 || d5 = ealu(MIX: d3 + d3)"]
    words = built(level, "d4, d5", *lines)
    assert place(words, "= MIX") < place(words, "=um") == place(words, "ealu")
