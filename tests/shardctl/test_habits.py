"""What makes `shardctl` feel like kubectl."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from metalshard.bench.binaries import binary
from metalshard.settings.agent import AgentSettings
from metalshard.settings.operator import Settings
from metalshard.settings.published import publish
from metalshard.shardctl.output import table
from tests.support import host, path


@pytest.fixture
def run(kubeconfig, tmp_path):
    search = os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"PATH": search, "KUBECONFIG": str(kubeconfig)}
    return lambda *command: subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout


def test_help_loads_nothing_heavy():
    code = "import sys, metalshard.shardctl.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"aiohttp", "rich", "sushy", "yaml", "metalshard.crds.host"} & set(loaded)


def test_it_is_a_kubectl_plugin_with_completion(run, shardctl, api, namespace, tmp_path):
    api.create(path("baremetalhosts", namespace), host("node-7"))
    status = run(binary("kubectl"), "metalshard", "status", "-n", namespace, "--operator-namespace", namespace)
    assert status.startswith("1 host")

    helper = tmp_path / "kubectl_complete-metalshard"
    helper.write_text(shardctl("completion", "kubectl").out)
    helper.chmod(0o755)
    assert run(binary("kubectl"), "__complete", "metalshard", "explain", "no").split()[0] == "node-7"


def test_bash_completes_commands(run):
    script = "source <(shardctl completion bash); COMP_WORDS=(shardctl fr) COMP_CWORD=1; _shardctl_completion shardctl"
    assert run("bash", "-c", script + '; echo "${COMPREPLY[@]}"') == "freeze\n"


def test_no_cluster_is_an_error_that_says_so(shardctl, tmp_path):
    assert "credentials" in shardctl("status", "--kubeconfig", tmp_path / "absent", code=1).err


def test_text_from_the_cluster_cannot_steer_the_terminal():
    assert table(["A", "B"], [["x\x1b[2J\ny", 1]]).splitlines() == ["A         B", "x [2J y   1"]


def test_published_settings_hold_no_location():
    places = ("https://me:hunter2@images.example/a?b=hunter2", "aarch64=/hunter2")
    agent = AgentSettings(agent_kernel=places, agent_initramfs=places, gateway_url="https://gateway.example")
    text = publish(Settings(agent=agent, kubeconfig="/hunter2"))
    assert "hunter2" not in text
    assert "aarch64=" in text
