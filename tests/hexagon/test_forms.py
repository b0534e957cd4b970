"""The description is sound, and each form means what QEMU does."""

from bench.instances import all_forms
from bench.judge_forms import is_computed, judge
from isa.description.checks import check_machine
from isa.targets import FOLDER, describe, load_machine
from tests.support.toolchain import require_toolchain


def test_the_description_passes_its_checks():
    machine = load_machine("hexagon")
    check_machine(machine)
    assert len(all_forms(machine)) > 1500


def test_every_form_agrees_with_qemu():
    require_toolchain()
    assert judge(list(filter(is_computed, all_forms(load_machine("hexagon")))), states=6, seed=1) == []


def test_the_judge_finds_wrong_meanings():
    require_toolchain()
    text = (FOLDER / "hexagon.isa").read_text()
    for right, wrong in {
        "clamp(v, -0x8000, 0x7fff)[15:0]": "clamp(v, -0x7fff, 0x7fff)[15:0]",
        "mem16[a] = s[31:16]": "mem16[a] = s[15:0]",
        "new(s) > -1": "new(s) > 0",
    }.items():
        assert right in text
        text = text.replace(right, wrong)
    suspects = {
        "<R> = vaddh(<R>,<R>):sat",
        "memh(<Base>) = <Data>.h",
        "if (cmp.gt(<R>.new,#-1)) jump:t <Label1K>",
    }
    forms = [form for form in all_forms(describe(text, "wrong.isa")) if str(form) in suspects]
    assert len(judge(forms, states=200, seed=1)) == len(suspects)
