"""Check an output against its source by running both on the same made-up inputs.

Every entry is tried, with no harness. What is live at the exit, the memory, the bytes touched, the observed
accesses and the calls out of the file must agree. A run on which the source faults, does not end, breaks a
promise or depends on an undefined value is discarded. The verdict is "partial" while some block has not
been reached.
"""

from collections.abc import Iterator, Sequence

from isa.assembly.program import Program
from isa.diagnostics import Diagnostic
from ppca.check.certificates import contracts_of
from ppca.check.flow import flow_of
from ppca.check.simulation.addresses import link_alike, moved_sections
from ppca.check.simulation.benign import BenignDifferences
from ppca.check.simulation.coverage import Coverage
from ppca.check.simulation.detours import detours
from ppca.check.simulation.differences import Tolerance
from ppca.check.simulation.promises import Promises
from ppca.check.simulation.routines import Routine, routines
from ppca.check.simulation.search import Search, Twins
from ppca.check.simulation.sequences import Sequences
from ppca.check.simulation.steering import Steering
from ppca.check.simulation.subject import Subject, helpers_of
from ppca.check.verdict import Verdict, combine, failed, not_checked, partial

# In trials of a small routine, at an effort of 1.
ROUND = 120  # for each routine, and again while blocks are missing
SMALLEST_ROUND = 20
PATIENCE = 1000  # a routine that reaches nothing new for so long is left alone
BUDGET = 16_000  # for a file

THOROUGH = 16  # the effort for two files that nothing else vouches for


def simulate_both(
    source: Program,
    output: Program,
    effort: int = 1,
    tolerance: Tolerance | None = None,
) -> Verdict:
    """A routine with a contract is also tried by itself. The work grows in step with `effort`."""
    images = link_alike(source, output)
    for section in moved_sections(*images):
        if section.writable:
            return not_checked(f"the two files lay out `{section.name}` differently")
    ours, theirs = detours(flow_of(source), flow_of(output))
    has_pads = any(site.pad for each in (ours, theirs) for site in each.sites.values())
    follow_local_calls = has_pads or any(map(helpers_of, images))
    subjects = Subject(images[0], ours, follow_local_calls), Subject(images[1], theirs, follow_local_calls, room=2)
    sequences = Sequences(flow_of(source), *subjects)
    coverage = Coverage(subjects[0].executable.packets), Coverage(subjects[1].executable.packets)
    twins = Twins(
        subjects,
        coverage,
        Promises(subjects[0]),
        sequences,
        BenignDifferences(*subjects),
        tolerance or Tolerance(),
        Steering(subjects[0]),
    )
    searches = []
    for routine in routines(*subjects, {each.label: each for each in contracts_of(output)}):
        if not isinstance(routine, Routine):
            return failed(Diagnostic(f"the output has no entry for `{routine.name}`"))
        searches.append(Search(twins, routine, effort))
    if failure := _search(twins, searches, effort):
        return failure
    verdict = combine(search.verdict() for search in searches)
    return verdict if verdict.status == "not checked" else combine([verdict, *_gaps(twins)])


def _search(twins: Twins, searches: Sequence[Search], effort: int) -> Verdict | None:
    """Every routine gets a round. Later ones are shared out by the blocks that each has yet to reach."""
    share = effort * max(SMALLEST_ROUND, min(ROUND, BUDGET // (6 * len(searches) or 1)))
    shares, steer = dict.fromkeys(searches, float(share)), False
    while shares:
        for search, work in shares.items():
            if failure := search.advance(work, steer):
                return failure
        missed = [{packet.position for packet in coverage.missed_blocks()} for coverage in twins.coverage]
        if not any(missed) or sum(search.work for search in searches) >= effort * BUDGET:
            break
        owned = {search: search.own_among(missed) for search in searches}
        # A missed block is best sought from its own routine. The others go on only while they find something.
        owned = owned if any(owned.values()) else dict.fromkeys(searches, 1)
        weights = {
            search: max(count, 1)
            for search, count in owned.items()
            if not search.given_up and search.work - search.last_progress < (effort * PATIENCE if count else share)
        }
        per_block, steer = share * len(weights) / (sum(weights.values()) or 1), True
        shares = {search: per_block * weight for search, weight in weights.items()}
    return None


def _gaps(twins: Twins) -> Iterator[Verdict]:
    for which, coverage in zip(("source", "output"), twins.coverage, strict=True):
        if missed := coverage.missed_blocks():
            blocks = f"{len(missed)} blocks of the {which}, the first" if missed[1:] else f"the {which}'s block"
            yield partial(f"no run reached {blocks} at line {missed[0].at.line if missed[0].at else '?'}")
            return
