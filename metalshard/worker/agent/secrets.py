"""Reading a host's user, meta and network data. A fault names the Secret and never quotes it."""

import asyncio
from collections.abc import Mapping

import msgspec

from metalshard.crds.host import BareMetalHost
from metalshard.crds.meta import Key, SecretReference
from metalshard.kube.client import Client
from metalshard.kube.errors import Invalid
from metalshard.kube.objects import Secret
from metalshard.kube.resources import SECRETS
from metalshard.worker.agent import configdrive
from metalshard.worker.agent.values import ConfigDrive
from metalshard.worker.faults import Standing
from metalshard.worker.media.template import NETWORK_DATA, RESERVED


async def config_drive(client: Client, host: BareMetalHost) -> ConfigDrive:
    spec, namespace = host.spec, host.metadata.namespace
    user_data, meta_data, network_data = b"", configdrive.default_meta_data(host.metadata), None
    if name := _name(spec.user_data, namespace):
        user_data = _value(await _secret(client, Key(namespace, name)), "userData")
    if name := _name(spec.meta_data, namespace):
        meta_data |= await _mapping(await _secret(client, Key(namespace, name)), "metaData")
    if name := _name(spec.network_data, namespace) or spec.preprovisioning_network_data_name:
        network_data = await _network_data(await _secret(client, Key(namespace, name)))
    return ConfigDrive(user_data, meta_data, network_data)


async def agent_network_data(client: Client, key: Key) -> tuple[bytes, Secret]:
    """Return the agent's own `network_data.json`, and the Secret that it is from."""
    secret = await _secret(client, key)
    data = msgspec.json.encode(await _network_data(secret) or {})
    if len(data) > RESERVED[NETWORK_DATA]:
        raise Standing(f"Secret {key.name} holds more than the {RESERVED[NETWORK_DATA] >> 10} KiB that an agent takes")
    return data, secret


def _name(reference: SecretReference | None, namespace: str) -> str:
    if reference and reference.namespace not in ("", namespace):
        raise Standing(f"Secret {reference.name} must be in the host's namespace")
    return reference.name if reference else ""


async def _secret(client: Client, key: Key) -> Secret:
    try:
        secret = await client.get(SECRETS, key)
    except Invalid:
        secret = None
    if secret is None:
        raise Standing(f"Secret {key.name} does not exist")
    return secret


def _value(secret: Secret, key: str) -> bytes:
    value = secret.data.get(key, secret.data.get("value"))
    if value is None:
        raise Standing(f"Secret {secret.metadata.name} has neither of the keys {key} and value")
    return value


async def _mapping(secret: Secret, key: str) -> dict[str, object]:
    source = f"The {key} of Secret {secret.metadata.name}"
    return await asyncio.to_thread(configdrive.parse_mapping, _value(secret, key), source)


async def _network_data(secret: Secret) -> Mapping[str, object] | None:
    return await _mapping(secret, "networkData") if secret.data.keys() & {"networkData", "value"} else None
