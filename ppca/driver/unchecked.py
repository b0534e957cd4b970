"""What a user must be told about a build that the check did not reject, but could not vouch for either."""

from isa.diagnostics import Diagnostic
from ppca.driver.build import Result


def check_warnings(result: Result) -> list[Diagnostic]:
    """A proof that was not made, of any routine, is always one.

    One that is only bounded is too, unless the simulation makes up for it.
    """
    proof, simulation = result.checks.proof, result.checks.simulation
    if not result.options.check or proof.status == "passed":
        return []
    if simulation.status != "passed":
        return [_warning(f"proof: {proof}"), _warning(f"simulation: {simulation}")]
    return [_warning(f"proof: {proof}")] if proof.unchecked else []


def _warning(message: str) -> Diagnostic:
    return Diagnostic(message, severity="warning")
