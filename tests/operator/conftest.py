"""The whole operator, as a process, between a real API server and simulated machines."""

import pytest

from tests.operator.site import Site


@pytest.fixture(scope="module")
def site(cluster, tmp_path_factory):
    """One operator for all the tests of a module. Each test adds hosts of its own."""
    with Site.open(cluster, tmp_path_factory.mktemp("site")) as site:
        yield site
