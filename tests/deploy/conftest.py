import pytest

from metalshard.bench.binaries import binary
from metalshard.deploy.documents import write
from metalshard.deploy.image import Image
from metalshard.deploy.release import release_files
from tests.deploy.tools import IMAGE


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The folder of a release."""
    folder = tmp_path_factory.mktemp("release")
    write(release_files(binary("helm"), Image.parse(IMAGE)), folder)
    return folder


@pytest.fixture(scope="session")
def chart(release):
    (archive,) = release.glob("*.tgz")
    return archive
