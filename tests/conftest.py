import re
from collections import Counter

import pytest

from ppca.driver.collector import rare_collections


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark as `long` the cases of each `sweep` that `make test` leaves to `make sweeps`."""
    cases = Counter()
    for item in items:
        if sweep := item.get_closest_marker("sweep"):
            every, longest = sweep.kwargs.get("every", 1), sweep.kwargs.get("longest")
            if cases[item.function] % every or (longest and re.search(longest, item.callspec.id)):
                item.add_marker("long")
            cases[item.function] += 1


@pytest.fixture(autouse=True, scope="session")
def _rare_collections():
    """Or each build would be followed by a search of all that the tests have cached."""
    with rare_collections():
        yield
