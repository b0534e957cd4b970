"""The proof: source and output run side by side on the terms of `ppca.check.symbolic`."""

from ppca.check.proof.attempts import DEFAULT_TRIPS, prove, prove_each

__all__ = ["DEFAULT_TRIPS", "prove", "prove_each"]
