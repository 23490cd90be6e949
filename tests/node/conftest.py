import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from metalshard import __version__
from metalshard.bench.binaries import binary
from metalshard.bench.sim.thread import fleet_in_thread
from metalshard.deploy.documents import write
from metalshard.deploy.image import LOCAL, Image
from metalshard.deploy.release import release_files
from tests.node.cluster import BMCS, one_node_cluster
from tests.node.images import Builder
from tests.node.site import Site


@dataclass(frozen=True)
class Release:
    image: str
    folder: Path

    @property
    def chart(self):
        return self.folder / f"metalshard-{__version__}.tgz"


@pytest.fixture(scope="module")
def builder(tmp_path_factory):
    if os.geteuid() or not all(map(shutil.which, ("buildah", "catatonit", "containerd", "mmdebstrap", "nft"))):
        pytest.fail("needs root, and the programs that .ci/node-setup installs")
    folder = tmp_path_factory.mktemp("images")
    yield Builder(folder)
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def releases(builder, tmp_path_factory):
    """This checkout's release, one with the same code under another digest, and one that crashes."""
    names = {"first": str(LOCAL), "next": f"{LOCAL}-next", "broken": f"{LOCAL}-broken"}
    builder.build(names["first"])
    builder.derive(names["next"], f"FROM {LOCAL}", "LABEL next=true")
    builder.derive(names["broken"], f"FROM {LOCAL}", 'ENTRYPOINT ["false"]')
    made = {key: Release(builder.export(name), tmp_path_factory.mktemp(key)) for key, name in names.items()}
    for release in made.values():
        write(release_files(binary("helm"), Image.parse(release.image)), release.folder)
    return made


@pytest.fixture(scope="module")
def node(builder, releases, tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    with one_node_cluster(folder, builder.archives) as cluster:
        yield cluster, folder
    shutil.rmtree(folder / "var/lib")


@pytest.fixture
def site(node):
    cluster, folder = node
    # Machines that take a moment to switch leave a new owner time to reset one that is already on its way.
    with fleet_in_thread(network=BMCS, delay=0.05, power_seconds=0.3) as fleet:
        site = Site(cluster, fleet, folder)
        yield site
        print(site.kubectl("get", "pods,events", "--all-namespaces").stdout[-6000:], site.logs())
        site.clear()
