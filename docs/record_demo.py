"""Run the demo on a terminal, use it, and save what was shown as demo.svg: `.venv/bin/python docs/record_demo.py`."""

import json
import os
import pty
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

from rich.console import Console
from rich.text import Text

from metalshard.bench.binaries import binary
from metalshard.bench.manifests import LIVE_ISO

COLUMNS = 108
PATIENCE_SECONDS = 120
PROGRAMS = {"shardctl": [sys.executable, "-m", "metalshard.shardctl"], "kubectl": [str(binary("kubectl"))]}

console = Console(record=True, width=COLUMNS, force_terminal=True, highlight=False)


def prompt(command: list[str]) -> None:
    console.print(Text.assemble(("$ ", "bold cyan"), (shlex.join(command), "bold")))


def run(command: list[str], kubeconfig: str, until: str = "") -> str:
    """Show a command and its output. With `until`, it is first repeated until its output matches."""
    whole, deadline = [*PROGRAMS[command[0]], *command[1:]], time.monotonic() + PATIENCE_SECONDS
    env = os.environ | {"KUBECONFIG": kubeconfig}
    while not re.search(until, shown := subprocess.check_output(whole, env=env, text=True)):
        if time.monotonic() > deadline:
            sys.exit(f"{shlex.join(command)} never showed {until}:\n{shown}")
    console.print()
    prompt(command)
    console.print(Text(shown.rstrip()))
    return shown


def main(arguments: list[str]) -> None:
    screen, terminal = pty.openpty()
    env = os.environ | {"COLUMNS": str(COLUMNS), "TERM": "xterm-256color"}
    demo = subprocess.Popen([*PROGRAMS["shardctl"], "demo", *arguments], stdout=terminal, env=env)
    os.close(terminal)
    try:
        raw = b""
        while not (instructions := re.search(rb"--kubeconfig (\S+) patch bmh (\S+) ", raw)):
            raw += os.read(screen, 1 << 16)
        prompt(["shardctl", "demo", *arguments])
        # The instructions that follow hold this machine's paths. Of a line that was redrawn, the last state counts.
        for line in raw.decode().partition("In another terminal")[0].rstrip().split("\r\n"):
            console.print(Text.from_ansi(line.rpartition("\r")[2]))
        kubeconfig, host = (part.decode() for part in instructions.groups())
        run(["shardctl", "freeze"], kubeconfig)
        patch = json.dumps({"spec": {"online": True, "image": LIVE_ISO}}, separators=(",", ":"))
        run(["kubectl", "patch", "bmh", host, "--type=merge", "-p", patch], kubeconfig)
        run(["shardctl", "plan", "--offline"], kubeconfig)
        run(["shardctl", "thaw"], kubeconfig)
        run(["shardctl", "status"], kubeconfig, until=r"(?m)^provisioned ")
    finally:
        demo.send_signal(signal.SIGINT)
        demo.wait()
    # The template's web font is left out, so that the picture loads nothing.
    picture = re.sub(r"@font-face \{.*?\}", "", console.export_svg(title="metalshard", unique_id="demo"), flags=re.S)
    Path(__file__).with_name("demo.svg").write_text(picture)


if __name__ == "__main__":
    main(sys.argv[1:])
