import json

import pytest

from metalshard.bench.agent.storage import Disk
from metalshard.crds.host import BareMetalHost, HostSpec
from metalshard.crds.meta import ObjectMeta, SecretReference
from metalshard.kube.config import connect
from metalshard.worker.agent import configdrive, secrets
from metalshard.worker.faults import Standing
from tests.support import path

LAUGHS = "a0: &a0 [canary]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
BAD = {
    "broken": (b"a: 1\ncanary: [", "at line 2"),
    "a list": (b"- canary", "must be a YAML or JSON mapping"),
    "not text": (b"canary: \xff", "not valid"),
    "a Python object": (b"canary: !!python/name:os.system", "not valid"),
    "no JSON form": (b"canary: .nan", "not valid"),
    "an alias bomb": (LAUGHS.encode(), "aliases"),
    "a loop": (b"&canary {a: *canary}", "not valid"),
    "deep": (b"canary: " + b"[" * 100, "levels"),
}


def test_yaml_keeps_macs_and_dates_as_text():
    text = b"mac: 52:54:00:12:34:56\nday: 2020-01-02\nmtu: 9000\nup: true"
    expected = {"mac": "52:54:00:12:34:56", "day": "2020-01-02", "mtu": 9000, "up": True}
    assert configdrive.parse_mapping(text, "It") == expected
    assert configdrive.parse_mapping(json.dumps(expected, indent="\t").encode(), "It") == expected


@pytest.mark.parametrize(("data", "cause"), BAD.values(), ids=BAD)
def test_bad_documents_are_refused_unquoted(data, cause):
    with pytest.raises(Standing, match=cause) as refusal:
        configdrive.parse_mapping(data, "It")
    assert "canary" not in str(refusal.value)


async def test_the_drive_holds_what_the_secrets_do(api, namespace, kubeconfig):
    stored = {"user": {"value": "#cloud-config"}, "meta": {"metaData": "name: mine"}, "net": {"networkData": "a: 1"}}
    for name, data in stored.items():
        api.create(path("secrets", namespace), {"metadata": {"name": name}, "stringData": data})

    async def drive(**spec):
        host = BareMetalHost(metadata=ObjectMeta(name="h", namespace=namespace, uid="u"), spec=HostSpec(**spec))
        async with connect(kubeconfig) as client:
            return await secrets.config_drive(client, host)

    user, meta = SecretReference(name="user"), SecretReference(name="meta", namespace=namespace)
    whole = await drive(user_data=user, meta_data=meta, preprovisioning_network_data_name="net")
    disk = Disk("/dev/sda", 0, config_drive=configdrive.pack(whole))
    assert disk.config_file("user_data") == b"#cloud-config"
    assert json.loads(disk.config_file("network_data.json")) == {"a": 1}
    named = dict.fromkeys(("metal3-name", "local-hostname", "local_hostname"), "h")
    expected = {"uuid": "u", "metal3-namespace": namespace, "name": "mine", **named}
    assert json.loads(disk.config_file("meta_data.json")) == expected
    assert "cloud-config" not in repr(whole)
    assert (await drive(network_data=meta)).network_data is None
    for reference, cause in (
        (SecretReference(name="absent"), "does not exist"),
        (SecretReference(name="../user"), "does not exist"),
        (meta, "neither of the keys userData and value"),
        (SecretReference(name="user", namespace="other"), "host's namespace"),
    ):
        with pytest.raises(Standing, match=cause):
            await drive(user_data=reference)
