"""Rendering the install forms as their users do."""

import json
import os
import subprocess
from pathlib import Path

import yaml

from metalshard.bench.binaries import binary

ROOT = Path(__file__).resolve().parents[2]
DIGEST = "sha256:" + "ab" * 32
IMAGE = f"registry.test:5000/team/metalshard@{DIGEST}"


class Failed(Exception):
    pass


def run(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    if done.returncode:
        raise Failed(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def load(*sources):
    """Return the objects in YAML texts and files."""
    texts = (source.read_text() if isinstance(source, Path) else source for source in sources)
    return [each for text in texts for each in yaml.load_all(text, yaml.CSafeLoader) if each]


def of_kind(objects, kind):
    return [each for each in objects if each["kind"] == kind]


def one(objects, kind):
    (found,) = of_kind(objects, kind)
    return found


def container(objects):
    (found,) = one(objects, "StatefulSet")["spec"]["template"]["spec"]["containers"]
    return found


def template(chart, namespace="metal", **values):
    command = binary("helm"), "template", "fleet", chart, "--namespace", namespace, "--values", "-"
    return load(run(*command, input=json.dumps(values)))


def overlay(folder, base, **fields):
    """Write a user's kustomization over one of ours, and return its folder."""
    folder.mkdir(exist_ok=True)
    (folder / "kustomization.yaml").write_text(json.dumps({"resources": [os.path.relpath(base, folder)], **fields}))
    return folder


def kustomize(target):
    return load(run(binary("kustomize"), "build", target))
