"""Settings of the processes themselves: the cluster, sharding, metrics and logs."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Namespace = Annotated[str, Meta(pattern=r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?\Z")]


class CoreSettings(Struct, frozen=True, kw_only=True):
    kubeconfig: Annotated[
        str, Meta(description="Kubeconfig file. Default: $KUBECONFIG, ~/.kube/config, then the pod's service account.")
    ] = ""
    context: Annotated[str, Meta(description="Kubeconfig context. Default: the current one.")] = ""
    namespaces: Annotated[
        tuple[Namespace, ...], Meta(description="Namespaces whose hosts to manage, separated by commas. Default: all.")
    ] = ()
    workers: Annotated[int, Meta(ge=0, le=256, description="Worker processes. 0 means one for each CPU allowed.")] = 0
    http_address: Annotated[
        str, Meta(pattern=r"^.*:\d{1,5}\Z", description="HOST:PORT on which to serve /metrics, /healthz and /readyz.")
    ] = ":8080"
    http_tls_cert_file: Annotated[str, Meta(description="Serve HTTPS with this certificate chain (PEM).")] = ""
    http_tls_key_file: Annotated[str, Meta(description="The key of that certificate (PEM).")] = ""
    metrics_auth: Annotated[
        bool, Meta(description="Serve /metrics only to bearer tokens that may get that path. Needs HTTPS.")
    ] = False
    lease_seconds: Annotated[
        int, Meta(ge=1, le=3600, description="Silence after which a worker or leader is replaced.")
    ] = 15
    api_writes_in_flight: Annotated[int, Meta(ge=1, description="Most API writes that a process sends at a time.")] = 16
    api_write_rate: Annotated[
        float, Meta(ge=0, description="API writes a second, split among all workers. 0 means no limit.")
    ] = 0.0
    ignore_bmo: Annotated[
        bool, Meta(description="Run beside the Bare Metal Operator. Safe only if it manages other namespaces.")
    ] = False
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], Meta(description="The least severe messages to log.")
    ] = "info"

    def __post_init__(self) -> None:
        if bool(self.http_tls_cert_file) != bool(self.http_tls_key_file):
            raise ValueError("--http-tls-cert-file and --http-tls-key-file go together")
        if self.metrics_auth and not self.http_tls_cert_file:
            raise ValueError("--metrics-auth needs --http-tls-cert-file, or tokens would travel in the clear")
