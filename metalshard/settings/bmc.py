"""How a worker treats the BMCs that it speaks to."""

from typing import Annotated

from msgspec import Meta, Struct


class BmcSettings(Struct, frozen=True, kw_only=True):
    bmc_ca_file: Annotated[
        str, Meta(description="PEM bundle of CAs to trust for BMC certificates, besides the system's own.")
    ] = ""
    bmc_concurrency: Annotated[int, Meta(ge=1, description="Requests in flight to one BMC.")] = 3
    bmc_rate: Annotated[float, Meta(gt=0, description="Requests a second to one BMC, after a burst.")] = 10.0
    bmc_burst: Annotated[int, Meta(ge=1, description="Requests that one BMC may be sent before its rate applies.")] = 40
    bmc_connect_seconds: Annotated[
        float, Meta(gt=0, description="Time allowed for a BMC to accept a connection, TLS handshake included.")
    ] = 10.0
    bmc_request_seconds: Annotated[
        float, Meta(gt=0, description="Time allowed for one request to a BMC, from connecting to the last byte.")
    ] = 60.0
    bmc_backoff_seconds: Annotated[
        float, Meta(gt=0, description="Pause after a BMC's first failure. It doubles with each further one.")
    ] = 0.5
    bmc_backoff_max_seconds: Annotated[
        float, Meta(gt=0, description="Longest pause between tries of a BMC that keeps failing.")
    ] = 60.0
    bmc_relogin_seconds: Annotated[
        float, Meta(gt=0, description="Pause between the few retries of credentials that worked and are now refused.")
    ] = 60.0
    bmc_lockout_seconds: Annotated[
        float,
        Meta(gt=0, description="Pause before refused credentials are tried again. Keep it above the BMCs' lockout."),
    ] = 1800.0
