"""TLS contexts: each is built once and shared, since loading the system's CAs costs as much as ten handshakes."""

import ssl
from contextvars import ContextVar
from functools import lru_cache

from metalshard.worker.faults import Standing

RESUME: ContextVar[ssl.SSLSession | None] = ContextVar("resume", default=None)
"""The session that a connection opened from this task offers to resume."""

_OP_LEGACY_SERVER_CONNECT = 0x4  # Python names it from 3.12.


class _ResumingContext(ssl.SSLContext):
    """Event loops have no parameter for a session, so it is slipped in where they wrap the connection."""

    def wrap_bio(
        self,
        incoming: ssl.MemoryBIO,
        outgoing: ssl.MemoryBIO,
        server_side: bool = False,
        server_hostname: str | bytes | None = None,
        session: ssl.SSLSession | None = None,
    ) -> ssl.SSLObject:
        return super().wrap_bio(incoming, outgoing, server_side, server_hostname, session or RESUME.get())


@lru_cache(maxsize=256)
def client_context(*, verify: bool, ca: bytes, fleet_ca_file: str, legacy: bool) -> ssl.SSLContext:
    """Return the context for these choices. A host's own `ca` replaces the system's and the fleet's."""
    # Not create_default_context: from Python 3.13 its strict mode refuses most home-made CAs.
    context = _ResumingContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # An intermediate, or the BMC's own certificate, will do.
    if legacy:
        context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
        context.set_ciphers("DEFAULT:@SECLEVEL=0")
        context.options |= _OP_LEGACY_SERVER_CONNECT
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif ca:
        try:
            context.load_verify_locations(cadata=ca.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError):
            raise Standing("ca.crt in the BMC Secret is not a PEM certificate bundle; correct or remove it") from None
    else:
        context.load_default_certs()
        if fleet_ca_file:
            try:
                context.load_verify_locations(fleet_ca_file)
            except OSError:
                raise Standing(
                    f"{fleet_ca_file} cannot be read as a PEM certificate bundle; correct the operator's --bmc-ca-file"
                ) from None
    return context
