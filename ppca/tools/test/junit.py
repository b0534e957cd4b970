"""Write the outcomes of cases as JUnit XML."""

import re
from collections.abc import Iterable, Sequence
from xml.etree import ElementTree

from ppca.tools.test.runner import Job, Outcome

NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def junit_xml(results: Iterable[tuple[Job, Sequence[Outcome]]]) -> str:
    root = ElementTree.Element("testsuites")
    everything: list[Outcome] = []
    for job, outcomes in results:
        name = f"{job.path} -O{job.level}"
        suite = ElementTree.SubElement(root, "testsuite", _totals(outcomes), name=name)
        for outcome in outcomes:
            case = ElementTree.SubElement(suite, "testcase", _time([outcome]), classname=name, name=outcome.case)
            if outcome.problems:
                failure = ElementTree.SubElement(
                    case, "failure" if outcome.ran else "error", message=outcome.problems[0]
                )
                failure.text = "\n".join(outcome.problems)
        everything += outcomes
    root.attrib = _totals(everything)
    ElementTree.indent(root)
    return NOT_IN_XML.sub("\ufffd", ElementTree.tostring(root, encoding="unicode")) + "\n"


def _time(outcomes: Sequence[Outcome]) -> dict[str, str]:
    return {"time": f"{sum(outcome.seconds for outcome in outcomes):.3f}"}


def _totals(outcomes: Sequence[Outcome]) -> dict[str, str]:
    failures = sum(bool(outcome.problems) for outcome in outcomes if outcome.ran)
    errors = sum(not outcome.ran for outcome in outcomes)
    return {"tests": str(len(outcomes)), "failures": str(failures), "errors": str(errors), **_time(outcomes)}
