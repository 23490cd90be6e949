"""One run of the agent: it calls the gateway, serves its command API, and forgets everything when it ends."""

import asyncio
import hashlib
import ssl
import tempfile
import uuid
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

import aiohttp
import orjson
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from metalshard.bench.agent.firmware import Loaded
from metalshard.bench.agent.storage import StepError
from metalshard.bench.sim.messages import Json

if TYPE_CHECKING:
    from metalshard.bench.agent.server import Server

RETRY_SECONDS = 0.5
_AT_ONCE = {"poll.get_hardware_info", "deploy.get_deploy_steps", "standby.sync"}


class Ramdisk:
    def __init__(self, server: "Server", loaded: Loaded, session: aiohttp.ClientSession) -> None:
        self.loaded = loaded
        self.token = loaded.arguments.get("ipa-agent-token", "")
        self.records: list[Json] = []
        self._server = server
        self._session = session
        self._written_id = ""
        self._finished = asyncio.Event()
        self._commands: dict[str, Callable[..., Awaitable[object]]] = {
            "poll.get_hardware_info": self._inventory,
            "deploy.get_deploy_steps": self._list_steps,
            "clean.execute_clean_step": self._clean,
            "deploy.execute_deploy_step": self._deploy,
            "image.install_bootloader": self._nothing,
            "standby.sync": self._nothing,
        }

    async def run(self) -> None:
        api = self.loaded.arguments["ipa-api-url"]
        if url := self.loaded.arguments.get("ipa-inspection-callback-url"):
            await self._call("POST", url, {"inventory": self._server.inventory(), "lldp_raw": self._server.lldp})
        found = orjson.loads(await self._call("GET", f"{api}/v1/lookup?addresses={self._server.machine.mac}"))
        if len(found["config"]["agent_token"]) >= 32:
            self.token = found["config"]["agent_token"]
        self._server.tokens.append(self.token)
        certificate, context = _self_signed()
        handler = web.Server(self._handle, access_log=None)
        listener = await asyncio.get_running_loop().create_server(handler, "127.0.0.1", 0, ssl=context)
        heartbeat = {
            "callback_url": f"https://127.0.0.1:{listener.sockets[0].getsockname()[1]}",
            "agent_token": self.token,
            "agent_verify_ca": certificate,
        }
        try:
            async with asyncio.TaskGroup() as self._tasks:
                while True:
                    await self._call("POST", f"{api}/v1/heartbeat/{found['node']['uuid']}", heartbeat)
                    self._finished.clear()
                    due = self._tasks.create_task(self._finished.wait())
                    await asyncio.wait([due], timeout=found["config"]["heartbeat_timeout"] * 0.45)
                    due.cancel()
        finally:
            listener.close()
            for connection in handler.connections:
                if connection.transport:
                    connection.transport.abort()

    async def _call(self, method: str, url: str, body: Json | None = None) -> bytes:
        delay = RETRY_SECONDS
        while True:
            try:
                async with self._session.request(
                    method, url, json=body, ssl=self.loaded.trust, raise_for_status=True
                ) as response:
                    return await response.read()
            except (aiohttp.ClientError, TimeoutError):
                await asyncio.sleep(delay)
                delay = min(delay * 2, 5)

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        if request.query.get("agent_token") != self.token:
            return _refuse(401, "Token invalid.")
        if request.path != "/v1/commands/":
            return _refuse(404, "Not found")
        if request.method == "GET":
            return web.json_response(body=orjson.dumps({"commands": self.records}))
        command = orjson.loads(await request.content.read())
        if self.records and self.records[-1]["command_status"] == "RUNNING":
            return _refuse(409, "Agent is busy")
        if command["name"] not in self._commands:
            return _refuse(400, "Unknown command")
        record: Json = {
            "id": str(uuid.uuid4()),
            "command_name": command["name"].partition(".")[2],
            "command_status": "RUNNING",
            "command_result": None,
            "command_error": None,
        }
        self.records.append(record)
        running = self._tasks.create_task(self._execute(command, record))
        if command["name"] in _AT_ONCE:
            await running
        return web.json_response(body=orjson.dumps(record))

    async def _execute(self, command: Json, record: Json) -> None:
        try:
            result = await self._commands[command["name"]](**command["params"])
            record |= {"command_status": "SUCCEEDED", "command_result": result}
        except StepError as error:
            record |= {"command_status": "FAILED", "command_error": {"type": error.args[0], "details": error.args[1]}}
        if command["name"] not in _AT_ONCE:
            self._finished.set()

    async def _nothing(self, **_: object) -> None:
        pass

    async def _inventory(self) -> Json:
        return self._server.inventory()

    async def _list_steps(self, node: Json, ports: list[Json]) -> Json:
        steps = {"write_image": 0} | self._server.custom_steps
        return {"deploy_steps": {"Simulated": [{"step": name, "priority": rank} for name, rank in steps.items()]}}

    async def _clean(self, step: Json, node: Json, ports: list[Json]) -> Json:
        storage = self._server.storage
        await self._server.begin(step["step"])
        match step["step"]:
            case "erase_devices_metadata":
                storage.erase(node["properties"].get("skip_block_devices", []))
            case "delete_configuration":
                storage.delete_arrays()
            case "create_configuration":
                storage.create_arrays(node["target_raid_config"]["logical_disks"])
            case unknown:
                raise StepError("HardwareManagerMethodNotFound", unknown)
        await asyncio.sleep(self._server.clean_seconds)
        return {"clean_result": None, "clean_step": step}

    async def _deploy(self, step: Json, node: Json, ports: list[Json]) -> Json:
        if step["step"] == "write_image":
            await self._write(node["instance_info"]["root_device"], **step["args"])
        elif step["step"] in self._server.custom_steps:
            await self._server.begin(step["step"])
            self._server.custom_runs.append((step["step"], node))
        else:
            raise StepError("HardwareManagerMethodNotFound", step["step"])
        return {"deploy_result": None, "deploy_step": step}

    async def _write(self, hint: Json, image_info: Json, configdrive: str) -> None:
        disk, url = self._server.storage.find(hint), image_info["urls"][0]
        if image_info["id"] != self._written_id:
            expected = image_info.get("os_hash_value") or image_info["checksum"]
            if "://" in expected:
                lines = (await self._download(expected)).decode().splitlines()
                expected = next((line for line in lines if line.endswith(PurePosixPath(url).name)), lines[0]).split()[0]
            algorithm = image_info.get("os_hash_algo") or {32: "md5", 64: "sha256", 128: "sha512"}[len(expected)]
            if hashlib.new(algorithm, await self._download(url)).hexdigest() != expected:
                raise StepError("ImageChecksumError", f"Image {url} does not have the checksum {expected}")
            self._server.storage.history.append(f"write {disk.name}")
            disk.content = "half written"
            await self._server.begin("write_image")
            await asyncio.sleep(self._server.write_seconds)
            disk.content, self._written_id = url, image_info["id"]
        disk.config_drive = configdrive

    async def _download(self, url: str) -> bytes:
        try:
            async with self._session.get(url, ssl=self.loaded.trust) as response:
                body = await response.read()
        except aiohttp.ClientError as error:
            raise StepError("ImageDownloadError", f"Download of {url} failed: {error}") from error
        if not response.ok:
            raise StepError("ImageDownloadFatalError", f"Received {response.status} from {url}. Body: {body!r}")
        return body


def _refuse(status: int, reason: str) -> web.Response:
    return web.json_response({"faultcode": "Client", "faultstring": reason}, status=status)


def _self_signed() -> tuple[str, ssl.SSLContext]:
    key, now, name = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC), x509.Name([])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=30))
    pem = serialization.Encoding.PEM
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(pem)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        file.write(certificate)
        context.load_cert_chain(file.name)
    return certificate.decode(), context
