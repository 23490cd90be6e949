"""Finding the cluster as kubectl does: the given kubeconfig, $KUBECONFIG, ~/.kube/config, then the pod's account."""

import asyncio
import base64
import os
import ssl
import sys
import tempfile
import time
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
from yarl import URL

from metalshard.kube.errors import ConfigError

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
REREAD_SECONDS = 60
PLUGIN_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Trust:
    """The TLS half of the credentials, as PEM."""

    ca: str = ""
    insecure: bool = False
    certificate: str = ""
    key: str = field(default="", repr=False)


@dataclass(frozen=True, slots=True)
class Credentials:
    server: str
    namespace: str
    trust: Trust
    authorization: str = field(default="", repr=False)
    server_name: str | None = None
    proxy: str | None = field(default=None, repr=False)
    stale_at: float = field(default_factory=lambda: time.time() + REREAD_SECONDS)
    """When to load them again: tokens and certificates rotate."""


@lru_cache(maxsize=4)
def ssl_context(trust: Trust) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if trust.insecure:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif trust.ca:
        context.load_verify_locations(cadata=trust.ca)
    else:
        context.load_default_certs()
    if trust.certificate:
        with tempfile.NamedTemporaryFile("w") as chain:  # The ssl module reads keys only from files.
            chain.write(f"{trust.certificate}\n{trust.key}")
            chain.flush()
            context.load_cert_chain(chain.name)
    return context


async def load(kubeconfig: str | os.PathLike[str] | None, context: str | None) -> Credentials:
    files = [Path(kubeconfig)] if kubeconfig else _default_files()
    try:
        credentials = await _from_kubeconfig(files, context) if files else _from_pod()
        ssl_context(credentials.trust)
    except (OSError, ValueError) as error:
        raise ConfigError(f"cannot load the cluster's credentials: {error}") from None
    return credentials


def _default_files() -> list[Path]:
    names = (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    return [path for name in names if (path := Path(os.path.expanduser(name))).is_file()]  # noqa: PTH111


def _from_pod() -> Credentials:
    if not (host := os.environ.get("KUBERNETES_SERVICE_HOST")):
        raise ConfigError("found no cluster: pass --kubeconfig, set KUBECONFIG, or run in a pod")
    return Credentials(
        server=str(URL.build(scheme="https", host=host, port=int(os.environ.get("KUBERNETES_SERVICE_PORT", "443")))),
        namespace=(SERVICE_ACCOUNT / "namespace").read_text().strip(),
        trust=Trust(ca=(SERVICE_ACCOUNT / "ca.crt").read_text()),
        authorization=f"Bearer {(SERVICE_ACCOUNT / 'token').read_text().strip()}",
    )


class _Named(msgspec.Struct):
    name: str
    cluster: dict[str, Any] | None = None
    context: dict[str, Any] | None = None
    user: dict[str, Any] | None = None


class _Kubeconfig(msgspec.Struct, rename="kebab"):
    current_context: str | None = None
    clusters: list[_Named] | None = None
    contexts: list[_Named] | None = None
    users: list[_Named] | None = None


@dataclass(frozen=True, slots=True)
class _Entry:
    values: dict[str, Any]
    folder: Path

    def file(self, key: str) -> str:
        return (self.folder / str(self.values[key])).read_text() if self.values.get(key) else ""

    def pem(self, key: str) -> str:
        return base64.b64decode(self.values.get(f"{key}-data") or "").decode() or self.file(key)


def _parse(path: Path) -> _Kubeconfig:
    try:
        return msgspec.yaml.decode(path.read_bytes(), type=_Kubeconfig | None) or _Kubeconfig()
    except msgspec.DecodeError:  # Its message quotes the file, which holds credentials.
        raise ConfigError(f"{path} is not a valid kubeconfig") from None


async def _from_kubeconfig(files: list[Path], context_name: str | None) -> Credentials:
    configs = {path: _parse(path) for path in files}

    def find(section: str, name: str | None) -> _Entry:
        for path, config in configs.items():
            for named in getattr(config, f"{section}s") or ():
                if named.name == name:
                    return _Entry(getattr(named, section) or {}, path.parent)
        raise ConfigError(f"there is no {section} {name or ''!r} in {', '.join(map(str, files))}")

    context_name = context_name or next((each.current_context for each in configs.values() if each.current_context), "")
    context = find("context", context_name).values
    cluster = find("cluster", context.get("cluster"))
    user = find("user", context["user"]) if context.get("user") else _Entry({}, Path())
    if not cluster.values.get("server"):
        raise ConfigError(f"the cluster of context {context_name!r} has no server")
    if "as" in user.values:
        raise ConfigError(f"context {context_name!r} impersonates a user, which is not supported")
    token = user.file("tokenFile").strip() or user.values.get("token")
    credentials = Credentials(
        server=cluster.values["server"].rstrip("/"),
        namespace=context.get("namespace") or "default",
        trust=Trust(
            ca=cluster.pem("certificate-authority"),
            insecure=cluster.values.get("insecure-skip-tls-verify") is True,
            certificate=user.pem("client-certificate"),
            key=user.pem("client-key"),
        ),
        authorization=f"Bearer {token}" if token else "",
        server_name=cluster.values.get("tls-server-name"),
        proxy=cluster.values.get("proxy-url"),
    )
    if any(user.values.get(method) for method in ("exec", "auth-provider", "username")):
        return await _through_plugin(credentials, files, context_name)
    return credentials


async def _through_plugin(credentials: Credentials, files: list[Path], context: str) -> Credentials:
    """Let kubernetes-asyncio log in. It does so in a passing process, as importing it costs 80 MiB for good."""
    arguments = ("-P", "-m", "metalshard.kube.login", os.pathsep.join(map(str, files)), context)
    process = await asyncio.create_subprocess_exec(sys.executable, *arguments, stdout=asyncio.subprocess.PIPE)
    try:
        async with asyncio.timeout(PLUGIN_SECONDS):
            output, _ = await process.communicate()
    except TimeoutError:
        raise ConfigError(f"the credential plugin of context {context!r} took over {PLUGIN_SECONDS} s") from None
    finally:
        if process.returncode is None:
            process.kill()
    if process.returncode:
        raise ConfigError(f"the credential plugin of context {context!r} failed")
    login = msgspec.json.decode(output)
    trust = replace(credentials.trust, certificate=login["certificate"], key=login["key"])
    return replace(credentials, trust=trust, authorization=login["authorization"], stale_at=login["stale_at"])
