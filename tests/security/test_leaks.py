"""Secrets, and whatever the operator fetches for a host's author, must show nowhere."""

import base64
import json
from urllib.parse import quote

import pytest

from metalshard.bench.sim.messages import Refusal
from metalshard.crds import names
from tests.support import path

PAGE = b'{"error": "canary", "Message": "canary", "Name": "canary", "Members": [{"@odata.id": "/canary"}]}'


def http(status, *headers, body=PAGE):
    head = [f"HTTP/1.1 {status} canary", f"Content-Length: {len(body)}", "Connection: close", *headers, "", ""]
    return "\r\n".join(head).encode() + body


ANSWERS = {
    "a page": http(200),
    "a refusal": http(403, 'WWW-Authenticate: Basic realm="canary"'),
    "a failure": http(500, body=b"canary"),
    "a redirect to nowhere": http(302, "Location: canary://canary/"),
    "a bad header": http(200, "canary canary"),
    "another protocol": b"SSH-2.0-canary\r\n\r\n",
}


def shown(site):
    """Return all that the operator has published, but for its copy of `spec.image`, which BMO needs as it is."""
    hosts = site.api.items(path("baremetalhosts", site.namespace))
    for host in hosts:
        host.get("status", {}).get("provisioning", {}).pop("image", None)
    objects = [(host.get("status"), host["metadata"].get("annotations")) for host in hosts]
    for plural in ("hostfirmwaresettings", "hostfirmwarecomponents", "bmceventsubscriptions"):
        objects += [each.get("status") for each in site.api.items(path(plural, site.namespace))]
    for plural in ("events", "leases", "configmaps", "hardwaredata", "firmwareschemas"):
        objects += site.api.items(path(plural, site.namespace))
    return "\n".join([*map(json.dumps, objects), site.logs(), site.operators[0].metrics()])


def assert_nowhere(site, *secrets):
    text = shown(site)
    assert [line for line in text.splitlines() if any(each in line for each in ("canary", *secrets))] == []


def test_errors_do_not_read_a_server_back(site, answering):
    hosts = []
    for answer in ANSWERS.values():
        server = answering(answer)
        url = f"http://{server.endpoint}/page"
        hosts += [
            site.add(bmc={"address": f"redfish+http://{answering(answer).endpoint}/page"}),
            site.add(bmc={"address": f"redfish://{server.endpoint}/page"}),
            site.deploy(site.server(), image=site.image | {"url": url}),
            site.deploy(site.server(), image=site.image | {"checksum": url}),
        ]
    for host in hosts:
        host.until(lambda host=host: any(kind == "Warning" for _, kind, _ in host.events()))
    assert_nowhere(site)
    for host in hosts:
        host.annotate({names.PAUSED: ""})


def echo(request):
    """Refuse a request in words that repeat all that was sent with it."""
    raise Refusal(400, "GeneralError", request.body.decode(), *(request.headers.get(name, "") for name in ECHOED))


ECHOED = ("x-auth-token", "authorization")


@pytest.fixture
def machine(site):
    """Make machines with canary passwords. Afterwards, no form of their logins may have been shown."""
    made = []

    def make(**quirks):
        made.append(site.fleet.add(**quirks))
        made[-1].password = 'canary "pass\\word" é'
        return made[-1]

    yield make
    basic = [base64.b64encode(f"{each.username}:{each.password}".encode()).decode() for each in made]
    assert_nowhere(site, *basic, *(token for each in made for token in each.sessions))


def test_a_bmc_that_echoes_a_login(site, machine):
    hosts = []
    for sessions, method, part in [(True, "POST", "Sessions"), (True, "POST", "Reset"), (False, "POST", "Reset")]:
        echoing = machine(sessions=sessions)
        echoing.quirks.basic = not sessions
        echoing.interceptors.append(lambda r, m=method, p=part: echo(r) if r.method == m and p in r.path else None)
        hosts.append(site.add(echoing, online=True))
    for host in hosts:
        host.until(lambda host=host: host.status["errorMessage"])


def test_a_wrong_password_and_one_in_the_address(site, machine):
    wrong, inline = machine(), machine()
    host = site.available(wrong)
    site.api.patch(host.secret_path, {"stringData": {"password": "canary-typo"}})
    host.fails("registration error")
    site.available(inline, bmc={"address": inline.address().replace("//", "//admin:canary@") + "?token=canary"})


def test_credentials_in_image_urls(site, machine):
    def signed(url):
        return url.replace("//", "//canary:canary@") + f"?signature={quote('canary/+=')}"

    refusing, iso = machine(), {"url": signed(f"{site.web.url}/live.iso"), "format": "live-iso"}
    refusing.interceptors.append(lambda request: echo(request) if "InsertMedia" in request.path else None)
    missing = signed(f"{site.web.url}/missing")
    failing = [
        site.add(refusing, image=iso, online=True),
        site.deploy(site.server(), image=site.image | {"url": missing}),
        site.deploy(site.server(), image=site.image | {"checksum": missing}),
        site.deploy(site.server(), image={"url": signed(site.image["url"]), "checksum": "0" * 64}),
    ]
    site.provisioned(machine(), image=iso).edit(image=None).reaches("available")
    for host in failing:
        host.fails("provisioning error").told("ProvisioningError", "Warning")


def test_user_data_whether_it_is_deployed_or_refused(site):
    good = {field: site.secret(value="key: canary") for field in ("userData", "metaData", "networkData")}
    servers = site.server(), site.server(failing={"write_image"})
    deployed, *failing = (site.deploy(server, **good) for server in servers)
    for text in ("canary: [canary", "canary", "a: !canary canary", "a: *canary", "a: !!int canary", "a: !!bool canary"):
        failing.append(site.deploy(site.server(), metaData=site.secret(value=text)))
    for host in failing:
        host.fails("provisioning error").told("ProvisioningError", "Warning")
    deployed.reaches("provisioned")
    assert servers[0].storage["/dev/sda"].config_file("user_data") == b"key: canary"
    media_keys = [boot.url.split("/")[-2] for server in servers for boot in server.machine.boots if boot.url]
    assert_nowhere(site, *servers[0].tokens, *servers[1].tokens, *media_keys)


def test_a_subscriptions_headers(site, machine):
    refusing = machine()
    refusing.interceptors.append(lambda r: echo(r) if r.method == "POST" and "Subscriptions" in r.path else None)
    headers = site.secret(Authorization="Bearer canary", Tenant="canary-tenant") | {"namespace": site.namespace}
    subscriptions = path("bmceventsubscriptions", site.namespace)
    for host, field in ((site.available(machine()), "subscriptionID"), (site.available(refusing), "error")):
        spec = {"hostName": host.name, "destination": f"{site.web.url}/events?key=canary", "httpHeadersRef": headers}
        kind = {"apiVersion": host.get()["apiVersion"], "kind": "BMCEventSubscription"}
        site.api.create(subscriptions, kind | {"metadata": {"name": host.name}, "spec": spec})
        host.until(lambda host=host, field=field: site.api.get(f"{subscriptions}/{host.name}")["status"][field])
