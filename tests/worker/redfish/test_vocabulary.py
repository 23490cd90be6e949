"""The simulator has the same authors as the client, so only real BMCs can show that a link is misnamed."""

import gzip
import json
import re
from pathlib import Path

from metalshard.worker import redfish


def links_in(value, name=""):
    if isinstance(value, dict):
        if "@odata.id" in value:
            yield name
        for key, item in value.items():
            yield from links_in(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from links_in(item, name)


def test_every_link_that_we_follow_is_on_some_recorded_machine(shared):
    source = "".join(file.read_text() for file in Path(redfish.__file__).parent.glob("*.py"))
    followed = set(re.findall(r'\.links?\("(\w+)"\)', source))
    recordings = (json.loads(gzip.decompress(file.read_bytes())) for file in (shared / "redfish-dumps").glob("*.gz"))
    assert "Tasks" in followed
    assert followed - {name for each in recordings for name in links_in(each)} == set()
