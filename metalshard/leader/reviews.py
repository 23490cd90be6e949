"""Asking the API server whether a bearer token may read /metrics."""

import hashlib
from http import HTTPStatus
from typing import Any

from aiolimiter import AsyncLimiter

from metalshard.kube.client import Client
from metalshard.kube.timing import now

REMEMBER_SECONDS = 60
REVIEWS_A_SECOND = 5
"""Whoever can reach our port must not be able to load the API server through us. This also bounds the cache."""


class Reviewer:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._limiter = AsyncLimiter(REVIEWS_A_SECOND, 1)
        self._verdicts: dict[bytes, tuple[float, HTTPStatus]] = {}

    async def verdict(self, authorization: str) -> HTTPStatus:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not token or not token.isascii():
            return HTTPStatus.UNAUTHORIZED
        self._verdicts = {digest: entry for digest, entry in self._verdicts.items() if entry[0] > now()}
        digest = hashlib.sha256(token.encode()).digest()
        if digest not in self._verdicts:
            if not self._limiter.has_capacity():
                return HTTPStatus.TOO_MANY_REQUESTS
            await self._limiter.acquire()
            verdict = await self._judge(token)
            self._verdicts[digest] = (now() + REMEMBER_SECONDS, verdict)
        return self._verdicts[digest][1]

    async def _judge(self, token: str) -> HTTPStatus:
        identity = await self._review("authentication.k8s.io/v1", "TokenReview", {"token": token})
        if not identity.get("authenticated"):
            return HTTPStatus.UNAUTHORIZED
        user = identity["user"]
        question = {
            "user": user.get("username"),
            **{key: user.get(key) for key in ("uid", "groups", "extra")},
            "nonResourceAttributes": {"verb": "get", "path": "/metrics"},
        }
        access = await self._review("authorization.k8s.io/v1", "SubjectAccessReview", question)
        return HTTPStatus.OK if access.get("allowed") else HTTPStatus.FORBIDDEN

    async def _review(self, api_version: str, kind: str, spec: dict[str, Any]) -> Any:
        body = {"apiVersion": api_version, "kind": kind, "spec": spec}
        return (await self._client.request("POST", f"/apis/{api_version}/{kind.lower()}s", body)).get("status", {})
