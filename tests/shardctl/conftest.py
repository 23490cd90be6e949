"""`shardctl` as a user runs it."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import pytest
from click.testing import CliRunner

from metalshard.shardctl.main import main
from tests.operator.site import Site


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(scope="session")
def shardctl():
    def run(*arguments, code=0, **options):
        invoke = partial(CliRunner().invoke, main, list(map(str, arguments)), catch_exceptions=False, **options)
        with ThreadPoolExecutor(1) as thread:  # The caller may be running an event loop of its own.
            result = thread.submit(invoke).result()
        assert code in (None, result.exit_code), result.output
        return Run(result.exit_code, result.stdout, result.stderr)

    return run


@pytest.fixture(scope="module")
def site(cluster, tmp_path_factory):
    with Site.open(cluster, tmp_path_factory.mktemp("site")) as site:
        yield site


@pytest.fixture
def ctl(shardctl, site):
    """Against the module's running operator. Other tests' operators share the cluster, so it is named."""
    where = "--kubeconfig", site.kubeconfig, "--operator-namespace", site.namespace
    return lambda *arguments, **options: shardctl(*arguments, *where, **options)
