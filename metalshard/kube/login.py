"""A program that prints the credentials which a kubeconfig's exec plugin or auth provider yields."""

import asyncio
import json
import sys
import time
from pathlib import Path

from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config import ConfigException, load_kube_config

DEFAULT_LIFETIME_SECONDS = 600


async def main(files: str, context: str) -> None:
    configuration = Configuration()
    try:
        loader = await load_kube_config(files, context, configuration, persist_config=False)
    except (ConfigException, OSError) as error:
        sys.exit(str(error))
    expiry = getattr(loader, "exec_plugin_expiry", None)
    lifetime = expiry.timestamp() - time.time() if expiry else DEFAULT_LIFETIME_SECONDS
    login = {
        "authorization": configuration.api_key.get("BearerToken", ""),
        "certificate": _read(configuration.cert_file),
        "key": _read(configuration.key_file),
        "stale_at": time.time() + max(0.8 * lifetime, 10),
    }
    json.dump(login, sys.stdout)


def _read(name: str | None) -> str:
    return Path(name).read_text() if name else ""


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
