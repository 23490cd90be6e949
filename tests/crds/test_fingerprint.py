import pytest

from metalshard.crds.fingerprint import completed, fingerprint, parse


def of(uuid="", serial="", path="/1", bmc="a"):
    return fingerprint(uuid, serial, path, bmc)


CASES = {
    "the same machine": (of("u", "s"), of("U", "s", bmc="b"), of("u", "s")),
    "a serial that appears": (of("u"), of("u", "s"), of("u", "s")),
    "a serial that is missing for now": (of("u", "s"), of("u"), of("u", "s")),
    "a BMC that knows nothing yet": (of("u", "s"), of(), of("u", "s")),
    "an ID of Ironic's": ("6f1d1a0e-5b1c-4c58-9d0e-0d5c1f0a7b11", of("u"), of("u")),
    "no ID": ("", of("u"), of("u")),
    "another UUID": (of("u"), of("v", "s"), None),
    "another serial under a UUID that a whole model shares": (of("u", "s"), of("u", "t"), None),
}


@pytest.mark.parametrize(("known", "seen", "result"), CASES.values(), ids=CASES)
def test_what_is_known_after_a_reading(known, seen, result):
    assert completed(known, seen) == result


def test_machines_without_identity_differ_by_their_bmc():
    assert parse(of(bmc="a")) != parse(of(bmc="b"))


def test_the_format_is_stored_and_so_is_fixed():
    assert of("u", "s") == "1376cf9e-036f-8671-b4ce-4f04e0dc27ba"
