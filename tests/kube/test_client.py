import asyncio
import base64
import json

import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import TestServer

from metalshard.crds.meta import Key
from metalshard.kube import client as client_module
from metalshard.kube import crds, errors
from metalshard.kube.config import connect
from metalshard.kube.patch import merge_patch
from metalshard.kube.resources import CONFIG_MAPS, HOSTS, SECRETS
from metalshard.kube.writes import BACKGROUND_TURN, Priority, WriteQueue
from tests.support import eventually, host, path


async def test_writes_are_conditional_and_lists_are_paged(client, namespace, monkeypatch):
    monkeypatch.setattr(client_module, "PAGE_SIZE", 2)
    first, *_ = [await client.create(HOSTS, namespace, host(name)) for name in "abcde"]
    patch = {"metadata": {"resourceVersion": first.metadata.resource_version, "labels": {"x": "y"}}}
    await client.patch(HOSTS, first.metadata.key, patch)
    with pytest.raises(errors.Conflict):
        await client.patch(HOSTS, first.metadata.key, patch)
    await client.delete(HOSTS, first.metadata.key)
    assert await client.get(HOSTS, first.metadata.key) is None
    assert [each.metadata.name for each in await client.list(HOSTS, namespace)] == list("bcde")


async def test_errors_do_not_quote_secrets(client, namespace):
    with pytest.raises(errors.Invalid) as raised:
        await client.create(SECRETS, namespace, {"metadata": {"name": "s"}, "stringData": {"canary key": "canary"}})
    assert "canary" not in str(raised.value)


@pytest.mark.parametrize("name", ["", "..", "../../other/secrets/s", "%2e%2e"])
async def test_a_name_cannot_leave_its_path(client, namespace, name):
    with pytest.raises(errors.Invalid):
        await client.get(SECRETS, Key(namespace, name))


def set_user(kubeconfig, user):
    config = yaml.safe_load(kubeconfig.read_text())
    config["users"][0]["user"] = user
    kubeconfig.write_text(yaml.safe_dump(config))


async def test_a_rotated_token_is_read_after_a_refusal(kubeconfig, cluster, namespace):
    set_user(kubeconfig, {"tokenFile": "token"})
    kubeconfig.with_name("token").write_text("expired")
    async with connect(kubeconfig) as client:
        kubeconfig.with_name("token").write_text(cluster.token)
        assert await client.list(HOSTS, namespace) == []


async def test_exec_plugins(kubeconfig, cluster, namespace):
    version = "client.authentication.k8s.io/v1"
    reply = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": cluster.token}}
    set_user(kubeconfig, {"exec": {"apiVersion": version, "command": "echo", "args": [json.dumps(reply)]}})
    async with connect(kubeconfig) as client:
        assert await client.list(HOSTS, namespace) == []


async def test_client_certificates(kubeconfig, cluster, namespace):
    leaf = cluster.authority.issue_cert("x", common_name="admin", organization_name="system:masters")
    pems = {"client-certificate-data": leaf.cert_chain_pems[0], "client-key-data": leaf.private_key_pem}
    set_user(kubeconfig, {key: base64.b64encode(pem.bytes()).decode() for key, pem in pems.items()})
    async with connect(kubeconfig) as client:
        assert await client.list(HOSTS, namespace) == []


async def test_a_broken_kubeconfig_is_not_quoted(tmp_path):
    (tmp_path / "config").write_text("users: [{token: canary")
    with pytest.raises(errors.ConfigError, match=r"config is not a valid kubeconfig$"):
        await connect(tmp_path / "config").__aenter__()


async def test_only_a_refusal_with_retry_after_is_sent_again(cluster, tmp_path):
    replies = [web.Response(status=429, headers={"Retry-After": "0"}), web.json_response({}), web.Response(status=500)]

    async def answer(request):
        return replies.pop(0)

    app = web.Application()
    app.router.add_post("/{path:.*}", answer)
    async with TestServer(app) as server:
        kubeconfig = cluster.write_kubeconfig(tmp_path / "config", server=str(server.make_url("/")), token="none")
        async with connect(kubeconfig) as client:
            await client.create(CONFIG_MAPS, "default", {})
            with pytest.raises(errors.Unavailable, match=r"500$"):
                await client.create(CONFIG_MAPS, "default", {})


async def test_crds_are_judged_with_and_without_the_right_to_read_them(start_cluster, tmp_path):
    cluster = start_cluster()
    cluster.kubectl("create", "serviceaccount", "nobody")
    token = cluster.kubectl("create", "token", "nobody").stdout.strip()
    cluster.api.create(path("baremetalhosts", "default"), host("a", metadata={"finalizers": ["example.com/hold"]}))
    async with (
        connect(cluster.kubeconfig) as admin,
        connect(cluster.write_kubeconfig(tmp_path / "nobody", token=token)) as nobody,
    ):

        async def both_lack(expected):
            assert [await crds.lacking(each) for each in (admin, nobody)] == [expected] * 2
            return True

        deletions = [crds.CrdDeletion(admin), crds.CrdDeletion(nobody)]
        await eventually(lambda: both_lack([]))
        assert await asyncio.gather(*(each.is_under_way() for each in deletions)) == [False, False]
        cluster.kubectl("delete", "crd", "dataimages.metal3.io")
        await eventually(lambda: both_lack(["CRD dataimages.metal3.io is not installed"]))
        cluster.kubectl("delete", "crd", "baremetalhosts.metal3.io", "--wait=false")
        assert all(await asyncio.gather(*(each.is_under_way() for each in deletions * 1000)))


async def test_urgent_writes_go_first_and_background_ones_do_not_starve():
    queue, order = WriteQueue(), []
    queue.limit = 1

    async def write(priority):
        async with queue.turn(priority):
            order.append(priority)
            await asyncio.sleep(0)

    await asyncio.gather(*map(write, [Priority.NORMAL, Priority.BACKGROUND, *[Priority.NORMAL] * 99, Priority.URGENT]))
    assert order.index(Priority.URGENT) == 1
    assert order.index(Priority.BACKGROUND) == BACKGROUND_TURN + 1


WINDOWS = {
    "a quick server": ([0.005] * 99, 16),
    "a distant one": ([0.2] * 99, 16),
    "one that is behind": ([0.01] + [0.2] * 99, 4),
    "one that is far behind": ([0.01] + [9] * 99, 2),
    "one that has caught up": ([0.01] + [9] * 99 + [0.01] * 99, 16),
}


@pytest.mark.parametrize(("seconds", "window"), WINDOWS.values(), ids=WINDOWS)
def test_fewer_writes_are_in_flight_while_they_wait_for_each_other(seconds, window):
    queue = WriteQueue()
    for each in seconds:
        queue.note(each)
    assert queue.window == window


PATCHES = {
    "nothing changed": ({"a": {"b": [1]}}, {"a": {"b": [1]}}, {}),
    "a nested change": ({"a": {"b": 1, "c": 2}}, {"a": {"b": 1, "c": 3}}, {"a": {"c": 3}}),
    "a removal": ({"a": 1}, {}, {"a": None}),
    "a list goes whole": ({"a": [1, 2]}, {"a": [1]}, {"a": [1]}),
    "a new empty object": ({}, {"a": {}}, {"a": {}}),
}


@pytest.mark.parametrize(("old", "new", "patch"), PATCHES.values(), ids=PATCHES)
def test_merge_patch(old, new, patch):
    assert merge_patch(old, new) == patch
