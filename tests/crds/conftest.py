import pytest
from click.testing import CliRunner

from metalshard.bench.api import Refused
from metalshard.bench.controlplane import ControlPlane
from metalshard.shardctl.commands.crds import command
from tests.support import eventually_sync, host, path


@pytest.fixture(scope="session")
def install():
    """Apply `shardctl crds` to a control plane, and wait until its rules and policies are in force."""
    printed = CliRunner().invoke(command).output
    hosts, subscriptions = (path(plural, "default") for plural in ("baremetalhosts", "bmceventsubscriptions"))
    subscription = host("probe") | {"kind": "BMCEventSubscription"}
    subscription["spec"] = {"hostName": "a", "destination": "http://a/", "httpHeadersRef": {}}
    probes = [
        (hosts, host("probe", disablePowerOff=True)),
        (hosts, host("probe", userData={"namespace": "other"})),
        (subscriptions, subscription),
    ]

    def refused(api, collection, body):
        try:
            api.create(f"{collection}?dryRun=All", body)
        except Refused as error:
            return error.status == 422
        return False

    def install(plane, *flags):
        plane.kubectl("apply", *flags, "-f", "-", input=printed)
        plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
        eventually_sync(lambda: all(refused(plane.api, *probe) for probe in probes))

    return install


@pytest.fixture(scope="session")
def guarded(install):
    """A control plane with the policies as well as the CRDs."""
    with ControlPlane([]) as plane:
        install(plane)
        yield plane


@pytest.fixture
def api(guarded):
    return guarded.api
