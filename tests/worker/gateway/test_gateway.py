import asyncio
import contextlib
import hashlib
import ssl
from datetime import UTC, datetime

import pytest

from metalshard.bench.agent.site import Site
from metalshard.crds import names
from metalshard.worker.agent.values import Contact, Source
from metalshard.worker.gateway import downloads
from metalshard.worker.gateway.keys import Keys, Ticket
from tests.support import eventually, path
from tests.worker.gateway.rig import agent_settings, gateway

MAC = "02:00:00:00:00:01"
CERTIFICATE = Keys.generate().ca.decode()


@pytest.fixture
async def start(api, kubeconfig, tmp_path_factory, monkeypatch):
    """Start gateways that share a Secret, as pods do."""
    monkeypatch.setattr(downloads, "TRUST_SECONDS", 0.01)
    async with contextlib.AsyncExitStack() as stack:

        async def start(**settings):
            site = stack.enter_context(Site(tmp_path_factory.mktemp("gateway")))
            rig = await stack.enter_async_context(gateway(api, kubeconfig, agent_settings(site.flags(), **settings)))
            rig.site = site
            return rig

        yield start


async def get(rig, url, **options):
    async with rig.http.get(url, **options) as response:
        return response, await response.read()


def heartbeat(rig, ticket, base=None, **changes):
    body = {
        "callback_url": "https://127.0.0.1:9",
        "agent_token": rig.keys.token(ticket),
        "agent_verify_ca": CERTIFICATE,
    }
    return rig.status(f"{base or rig.agent_url(ticket)}/v1/heartbeat/{ticket.uid}", "POST", json=body | changes)


async def gone(rig, url):
    return await rig.status(url, "HEAD") == 404


async def test_ranges(start):
    rig = await start()
    url = rig.iso(ticket := rig.boot())
    _, iso = await get(rig, url)
    assert rig.keys.token(ticket).encode() in iso
    async with rig.http.head(url) as head:
        assert (head.content_length, head.headers["Accept-Ranges"]) == (len(iso), "bytes")
    at = iso.index(b"linux /boot")
    wanted = {f"{at - 5}-{at + 5}": iso[at - 5 : at + 6], "-7": iso[-7:], f"{at}-": iso[at:], "0-99999999999": iso}
    for span, expected in wanted.items():
        response, body = await get(rig, url, headers={"Range": f"bytes={span}"})
        assert (response.status, body) == (206, expected)
    assert await rig.status(url, headers={"Range": f"bytes={len(iso)}-"}) == 416
    assert (await get(rig, url, headers={"Range": "bytes=0-1,5-6"}))[1] == iso


async def test_a_media_url_is_unguessable_and_dies_with_its_boot(start):
    rig = await start()
    ticket, other = rig.boot(), rig.boot("other")
    url = rig.iso(ticket)
    assert not await gone(rig, url)
    signature = url.split("/")[-2]
    assert await gone(rig, rig.agent_url(ticket).replace("/agent/", "/media/") + "/agent.iso")
    assert await gone(rig, "/".join((*rig.iso(other).split("/")[:-2], signature, "agent.iso")))
    assert await gone(rig, url.replace(signature, "é"))
    assert await gone(rig, url.replace(rig.settings.gateway_url, rig.settings.gateway_http_url))
    assert await gone(rig, rig.iso(rig.boot("late", expires=datetime.now(UTC))))
    rig.boot(boot="b2")
    await eventually(lambda: gone(rig, url))
    assert await asyncio.gather(*(gone(rig, url) for _ in range(5))) == [True] * 5
    rig.annotate("other", names.RECORD, "[" * 1000)
    assert await gone(rig, rig.iso(other))


async def test_any_pod_takes_a_heartbeat_and_only_news_is_written(start):
    one, two = await start(), await start()
    ticket = one.boot()
    assert await heartbeat(one, ticket) == 202
    fingerprint = hashlib.sha256(ssl.PEM_cert_to_DER_cert(CERTIFICATE)).hexdigest()
    assert two.contact(ticket) == Contact(boot="b1", url="https://127.0.0.1:9", fingerprint=fingerprint)
    written = one.host(ticket)
    assert one.keys.token(ticket) not in str(written)
    assert [await heartbeat(rig, ticket) for rig in (one, two)] == [202, 202]
    assert one.host(ticket) == written


async def test_bad_heartbeats_change_nothing(start):
    rig = await start()
    ticket = rig.boot()
    for changes, status in (
        ({"agent_token": None}, 401),
        ({"agent_token": rig.keys.token(ticket._replace(boot="b0"))}, 401),
        ({"callback_url": "http://127.0.0.1:9"}, 400),
        ({"callback_url": "https://localhost:9"}, 400),
        ({"callback_url": "https://127.0.0.1:9/elsewhere?"}, 400),
        ({"callback_url": 7}, 400),
        ({"agent_verify_ca": ""}, 400),
        ({"agent_version": "1" * (5 << 20)}, 413),
    ):
        assert await heartbeat(rig, ticket, **changes) == status, list(changes)
    assert await heartbeat(rig, ticket._replace(boot="b0")) == 404
    assert names.AGENT not in rig.host(ticket)["metadata"]["annotations"]


def test_a_contact_counts_only_for_the_boot_that_it_was_sealed_for():
    keys, ticket = Keys.generate(), Ticket("n", "h", "uid", "b1")
    contact = Contact(boot="b1", url="https://127.0.0.1:9")
    sealed = keys.seal("uid", contact)
    assert keys.unseal(ticket, sealed) == contact
    assert not keys.unseal(ticket, sealed.replace(":9", ":8")).url
    assert not keys.unseal(ticket._replace(uid="copy"), sealed).url
    assert not keys.unseal(ticket._replace(boot="b2"), sealed).url
    assert not Keys.generate().unseal(ticket, sealed).url


async def test_by_default_a_mac_gets_nothing(start):
    rig = await start()
    ticket = rig.boot(mac=MAC, network=True, source=Source.ISO)
    for base in (rig.settings.gateway_url, rig.settings.gateway_http_url):
        for where in (f"/v1/lookup?addresses={MAC}", f"/ipxe/{MAC}", "/boot.ipxe"):
            assert await rig.status(base + where) == 404
    response, body = await get(rig, f"{rig.agent_url(ticket)}/v1/lookup")
    assert response.status == 200
    assert rig.keys.token(ticket).encode() not in body


async def test_an_ipxe_script_is_served_only_until_its_agent_calls(start):
    rig = await start(network_boot=True)
    rig.boot("by-cd", mac="02:00:00:00:00:02")
    ticket, base = rig.boot(mac=MAC, network=True), rig.settings.gateway_http_url
    url = f"{base}/ipxe/{MAC.replace(':', '-')}"

    async def script():
        response, body = await get(rig, url)
        return response.ok and body.decode()

    text = await eventually(script)
    assert f"ipa-agent-token={rig.keys.token(ticket)}" in text
    assert (await get(rig, text.split()[2]))[1] == (rig.site.folder / "kernel").read_bytes()
    assert await gone(rig, f"{base}/ipxe/02-00-00-00-00-02")
    assert await heartbeat(rig, ticket) == 202
    assert await gone(rig, url)


async def test_lookup_by_mac_gives_the_token_once_across_pods(start):
    pods = [await start(lookup_by_mac=True) for _ in range(2)]
    ticket = pods[0].boot(mac=MAC, source=Source.ISO)

    async def look_up(rig):
        response, body = await get(rig, f"{rig.settings.gateway_url}/v1/lookup?addresses=02:00:00:00:00:09,{MAC}")
        return response.ok and body

    answers = await asyncio.gather(*(eventually(lambda rig=rig: look_up(rig)) for rig in pods * 2))
    assert sum(pods[0].keys.token(ticket).encode() in answer for answer in answers) == 1
    assert await heartbeat(pods[1], ticket, pods[1].settings.gateway_url) == 202


async def test_an_outside_builder_names_urls_but_never_files(start, api, namespace):
    rig = await start(preprovisioning_images="external")
    url = rig.iso(rig.boot(source=Source.INITRD))
    body = {"apiVersion": "metal3.io/v1alpha1", "kind": "PreprovisioningImage", "metadata": {"name": "node"}}
    api.create(path("preprovisioningimages", namespace), body)
    status = path("preprovisioningimages", namespace, "node") + "/status"
    initrd = rig.site.image("theirs", b"their initramfs")["url"]
    api.patch(status, {"status": {"imageUrl": str(rig.site.folder / "theirs")}})
    assert await gone(rig, url)
    api.patch(status, {"status": {"imageUrl": initrd + ".gone"}})
    assert await rig.status(url) == 503
    api.patch(status, {"status": {"imageUrl": initrd, "extraKernelParams": "theirs=1"}})

    async def served():
        _, iso = await get(rig, url)
        return b"their initramfs" in iso and b"'theirs=1'" in iso

    await eventually(served)
