"""The installation's one secret, and all that is derived from it: tokens, URLs, seals and the gateway's certificate.

Nothing derived is stored. Whoever holds the key can work out a boot's token from the host alone, and nobody else can.
"""

import hmac
import secrets
import ssl
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from ipaddress import ip_address
from typing import Literal, NamedTuple, Self

import msgspec
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from metalshard.crds.meta import Key, ObjectMeta
from metalshard.kube.client import Client
from metalshard.kube.errors import Conflict
from metalshard.kube.objects import Secret
from metalshard.kube.resources import SECRETS
from metalshard.worker.agent.values import Contact
from metalshard.worker.faults import Standing

SECRET_NAME = "metalshard-gateway"
# A new machine's clock can be wrong by years, so certificates are valid at any time. Replacing the Secret ends them.
_VALID = datetime(1970, 1, 2, tzinfo=UTC), datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)
ISO_NAME = "agent.iso"
_FIELDS = ("hmac.key", "ca.crt", "ca.key")

Area = Literal["media", "agent"]
"""The agent shows its own URL to a server that it has not verified, so that URL must not open the media."""


class Ticket(NamedTuple):
    """Names one boot of one host."""

    namespace: str
    name: str
    uid: str
    boot: str

    @classmethod
    def of(cls, host: ObjectMeta, boot: str) -> Self:
        return cls(host.namespace, host.name, host.uid, boot)

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)


class _Sealed(msgspec.Struct):
    contact: msgspec.Raw
    seal: str


@dataclass(frozen=True, slots=True)
class Keys:
    key: bytes = field(repr=False)
    ca: bytes
    ca_key: bytes = field(repr=False)

    @classmethod
    def generate(cls) -> Self:
        ca_key = ec.generate_private_key(ec.SECP256R1())
        usage = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        ca = _certificate("metalshard", ca_key, ca_key, x509.BasicConstraints(ca=True, path_length=0), usage)
        return cls(secrets.token_bytes(32), ca, _pem(ca_key))

    @classmethod
    async def read(cls, client: Client) -> Self | None:
        secret = await client.get(SECRETS, Key(client.namespace, SECRET_NAME))
        if secret and not all(len(secret.data.get(name, b"")) >= 32 for name in _FIELDS):
            raise Standing(f"Secret {SECRET_NAME} needs {', '.join(_FIELDS)}. Delete it to have a new one made")
        return cls(*(secret.data[name] for name in _FIELDS)) if secret else None

    @classmethod
    async def read_or_create(cls, client: Client) -> Self:
        """Of gateways that start together, one creates the Secret and all use it."""
        while (keys := await cls.read(client)) is None:
            new = cls.generate()
            data = dict(zip(_FIELDS, (new.key, new.ca, new.ca_key), strict=True))
            with suppress(Conflict):
                await client.create(SECRETS, client.namespace, Secret(metadata=ObjectMeta(name=SECRET_NAME), data=data))
        return keys

    def token(self, ticket: Ticket) -> str:
        return self._sign("token", ticket)

    def path(self, area: Area, ticket: Ticket) -> str:
        return "/".join(("", area, *ticket, self._sign(area, ticket)))

    def opens(self, area: Area, ticket: Ticket, signature: str) -> bool:
        return same(signature, self._sign(area, ticket))

    def seal(self, uid: str, contact: Contact) -> str:
        """Return the gateway's annotation. Unsealed, it would let a host's author point a worker at any address."""
        data = msgspec.json.encode(contact)
        return msgspec.json.encode(_Sealed(msgspec.Raw(data), self._sign("contact", (uid, data)))).decode()

    def unseal(self, ticket: Ticket, annotation: str) -> Contact:
        """Return what has been heard from this boot, which is nothing if the annotation is old, copied or forged."""
        try:
            sealed = msgspec.json.decode(annotation, type=_Sealed)
        except (msgspec.DecodeError, RecursionError):
            return Contact(boot=ticket.boot)
        if same(sealed.seal, self._sign("contact", (ticket.uid, bytes(sealed.contact)))):
            contact = msgspec.json.decode(sealed.contact, type=Contact)
            if contact.boot == ticket.boot:
                return contact
        return Contact(boot=ticket.boot)

    def server_context(self, host: str) -> ssl.SSLContext:
        """Issue this process a certificate for the gateway's name or address."""
        ca_key = serialization.load_pem_private_key(self.ca_key, None)
        assert isinstance(ca_key, ec.EllipticCurvePrivateKey)
        key = ec.generate_private_key(ec.SECP256R1())
        name: x509.GeneralName
        try:
            name = x509.IPAddress(ip_address(host))
        except ValueError:
            name = x509.DNSName(host)
        purpose = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
        certificate = _certificate("metalshard gateway", key, ca_key, x509.SubjectAlternativeName([name]), purpose)
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        with tempfile.NamedTemporaryFile() as file:
            file.write(certificate + _pem(key))
            file.flush()
            context.load_cert_chain(file.name)
        return context

    def _sign(self, purpose: str, subject: tuple[object, ...]) -> str:
        return hmac.digest(self.key, msgspec.json.encode((purpose, subject)), "sha256")[:16].hex()


def same(given: str, expected: str) -> bool:
    return given.isascii() and hmac.compare_digest(given, expected)


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])


def _certificate(
    subject: str, key: ec.EllipticCurvePrivateKey, ca_key: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType
) -> bytes:
    builder = x509.CertificateBuilder(
        _name("metalshard"), _name(subject), key.public_key(), x509.random_serial_number(), *_VALID
    )
    for extension in (
        *extensions,
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()),
    ):
        builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints | x509.KeyUsage))
    return builder.sign(ca_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def _pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
