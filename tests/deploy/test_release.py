import os
import shutil
import sys
import zipfile

import pytest
from click.testing import CliRunner

from metalshard import __version__
from metalshard.bench.binaries import binary
from metalshard.deploy.image import LOCAL, Image
from metalshard.deploy.release import checkout_files
from metalshard.shardctl.commands.release import command
from tests.deploy.tools import DIGEST, IMAGE, ROOT, container, load, run


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_generated_files_are_current():
    (pin,) = load(ROOT / "kustomization.yaml")[0]["images"]
    # A release's tag pins the published image; everywhere else the root names the local one.
    image = Image(pin["newName"], __version__, pin["digest"]) if "digest" in pin else LOCAL
    files = checkout_files(binary("helm"), image)
    stale = [name for name, content in files.items() if (ROOT / name).read_bytes() != content]
    assert not stale, "run `make generate`"


def test_checksums_cover_every_file(release):
    checked = run("sha256sum", "--check", "--strict", "SHA256SUMS", cwd=release).splitlines()
    assert len(checked) == len(contents(release)) - 1


def test_only_their_own_files_can_delete_hosts(release):
    kinds = {name: {each["kind"] for each in load(release / f"{name}.yaml")} for name in ("crds", "namespace")}
    assert kinds == {"crds": {"CustomResourceDefinition"}, "namespace": {"Namespace"}}
    assert not {each["kind"] for each in load(release / "metalshard.yaml")} & {"CustomResourceDefinition", "Namespace"}


def test_the_wheel_writes_the_same_release_outside_the_checkout(release, tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    (tmp_path / "helm").symlink_to(binary("helm"))
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site"), "PATH": str(tmp_path)}}

    where = run(sys.executable, "-c", "from metalshard.deploy.documents import SOURCES; print(SOURCES)", **options)
    assert where.startswith(str(tmp_path))
    run(sys.executable, "-m", "metalshard.shardctl", "release", "--image", IMAGE, "--out", "out", **options)
    assert contents(tmp_path / "out") == contents(release)


def test_all_three_images_can_be_pinned(tmp_path):
    image, bundle, catalog = (f"registry.test/{name}:1.10@{DIGEST}" for name in ("operator", "bundle", "catalog"))
    flags = ["--image", image, "--bundle-image", bundle, "--catalog-image", catalog, "--out", str(tmp_path)]
    assert CliRunner().invoke(command, flags).exit_code == 0
    assert container(load(tmp_path / "metalshard.yaml"))["image"] == image
    assert load(tmp_path / "olm/catalog/configs/metalshard/catalog.yaml")[-1]["image"] == bundle
    assert load(tmp_path / "olm/examples/catalogsource.yaml")[0]["spec"]["image"] == catalog


REFUSED = {
    "a bare name": ("metalshard", "has no digest"),
    "a tag alone": ("registry.test/metalshard:0.1.0", "has no digest"),
    "latest": (f"registry.test/metalshard:latest@{DIGEST}", "tagged latest"),
    "a short digest": ("registry.test/metalshard@sha256:abc", "64 hex digits"),
    "no name": (f"@{DIGEST}", "is not NAME"),
    "a URL": (f"https://registry.test/metalshard@{DIGEST}", "is not NAME"),
    "upper case": (f"registry.test/MetalShard@{DIGEST}", "lower-case"),
    "more YAML": (f"{IMAGE}\nreplicas: 0", "is not NAME"),
}


@pytest.mark.parametrize(("image", "message"), REFUSED.values(), ids=REFUSED)
def test_refuses_an_image_that_is_not_pinned(image, message, tmp_path):
    result = CliRunner().invoke(command, ["--image", image, "--out", str(tmp_path / "out")])
    assert result.exit_code == 2
    assert message in result.output
    assert not (tmp_path / "out").exists()


def test_a_failing_helm_is_named_and_nothing_is_written(tmp_path):
    (tmp_path / "helm").symlink_to(shutil.which("false"))
    result = CliRunner().invoke(
        command, ["--image", IMAGE, "--out", str(tmp_path / "out")], env={"PATH": str(tmp_path)}
    )
    assert result.exit_code == 1
    assert "helm package failed" in result.output
    assert not (tmp_path / "out").exists()


def test_workflows_are_valid():
    assert run(binary("actionlint"), *(ROOT / ".github/workflows").glob("*.yaml")) == ""
