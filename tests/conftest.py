import pytest

from ppca.driver.collector import rare_collections


@pytest.fixture(autouse=True, scope="session")
def _rare_collections():
    """Or each build would be followed by a search of all that the tests have cached."""
    with rare_collections():
        yield
