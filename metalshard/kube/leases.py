"""Our Leases. A worker's is never reused: once its holder is cleared, by whomever, it stays released."""

from datetime import UTC, datetime
from typing import Any

from metalshard.crds.meta import Key
from metalshard.kube import documents
from metalshard.kube.assignment import Standing
from metalshard.kube.client import Client
from metalshard.kube.documents import APP_LABELS, ROLE_LABEL
from metalshard.kube.objects import Lease
from metalshard.kube.report import Report
from metalshard.kube.resources import LEASES

ELECTION = "metalshard-leader"
WORKER_PREFIX = "metalshard-worker-"
WORKERS = f"{ROLE_LABEL}=worker"
EVERYONE = f"{ROLE_LABEL} in (leader,worker)"
STANDING = "metalshard.io/standing"
REPORT = "metalshard.io/report"


def renew_time() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")  # The server insists on six digits.


def claim(name: str, role: str, holder: str, seconds: int) -> dict[str, Any]:
    return {
        "metadata": {"name": name, "labels": {**APP_LABELS, ROLE_LABEL: role}},
        "spec": {"holderIdentity": holder, "leaseDurationSeconds": seconds, "renewTime": renew_time()},
    }


async def release(client: Client, key: Key, resource_version: str = "") -> Lease:
    condition = {"metadata": {"resourceVersion": resource_version}} if resource_version else {}
    return await client.patch(LEASES, key, {**condition, "spec": {"holderIdentity": None}})


def standing_of(lease: Lease) -> Standing:
    return documents.parse(lease.metadata.annotations.get(STANDING, ""), Standing) or Standing()


def report_of(lease: Lease) -> Report:
    return documents.parse(lease.metadata.annotations.get(REPORT, ""), Report) or Report()


async def workers(client: Client, namespace: str) -> list[Lease]:
    return [lease for lease in await client.list(LEASES, namespace, WORKERS) if lease.spec.holder_identity]


async def unconfirmed(client: Client, namespace: str, freeze_id: str) -> list[Lease]:
    """The workers that may still be writing to machines in spite of this freeze."""
    return [lease for lease in await workers(client, namespace) if standing_of(lease).freeze != freeze_id]
