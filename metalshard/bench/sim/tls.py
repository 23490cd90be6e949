"""The fleet's certificates: RSA-2048 as on real BMCs, valid for each BMC's address, and cheap to make."""

import functools
import ipaddress
import ssl
import tempfile
from datetime import UTC, datetime, timedelta

import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_NEIGHBOURS = 16
"""Addresses that share a certificate. One each would cost more time and memory than the rest of a BMC."""


@functools.cache
def _keys() -> tuple[rsa.RSAPrivateKey, trustme.CA]:
    """Return the key of all BMCs and their CA. These are slow to make, so a process's fleets share them."""
    return rsa.generate_private_key(65537, 2048), trustme.CA(key_type=trustme.KeyType.RSA)


def ca_pem() -> str:
    return _keys()[1].cert_pem.bytes().decode()


def context(ip: str, old: bool) -> ssl.SSLContext:
    address = ipaddress.ip_address(ip)
    return _context(address - int(address) % _NEIGHBOURS, old)


@functools.cache
def _signer() -> tuple[rsa.RSAPrivateKey, x509.Name]:
    authority = _keys()[1]
    key = serialization.load_pem_private_key(authority.private_key_pem.bytes(), None)
    assert isinstance(key, rsa.RSAPrivateKey)
    return key, x509.load_pem_x509_certificate(authority.cert_pem.bytes()).subject


@functools.cache
def _context(first: Address, old: bool) -> ssl.SSLContext:
    key, (signer, issuer), now = _keys()[0], _signer(), datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(
            issuer_name=issuer,
            subject_name=x509.Name.from_rfc4514_string("CN=Simulated BMC"),
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(days=1),
            not_valid_after=now + timedelta(days=365),
        )
        .add_extension(x509.SubjectAlternativeName(x509.IPAddress(first + n) for n in range(_NEIGHBOURS)), False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False)
        .sign(signer, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    made = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        file.write(certificate.public_bytes(pem))
        made.load_cert_chain(file.name)
    if old:
        made.maximum_version = ssl.TLSVersion.TLSv1_2
        made.set_ciphers("AES256-SHA")
    return made
