import asyncio

import pytest

from metalshard.crds.meta import Key, Object, ObjectMeta
from metalshard.crds.names import BUCKET_LABEL
from metalshard.kube import informer as informers
from metalshard.kube.bucket_informer import BucketInformer
from metalshard.kube.client import Event
from metalshard.kube.errors import Expired, Forbidden, Unavailable
from metalshard.kube.informer import Informer, without_annotations
from metalshard.kube.objects import ConfigMap
from metalshard.kube.resources import CONFIG_MAPS, SECRET_METADATA, SECRETS
from tests.support import eventually


class Counts(Object, frozen=True, kw_only=True):
    data: dict[int, str]


@pytest.fixture
async def run():
    tasks = []
    yield lambda informer: tasks.append(asyncio.create_task(informer.run())) or informer
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)


def ignore(*_):
    pass


def names(cache):
    return "".join(sorted(key.name for key in cache))


async def test_a_malformed_object_disturbs_no_other(client, namespace, run):
    for name, data in {"a": {"1": ""}, "b": {"x": ""}}.items():
        await client.create(CONFIG_MAPS, namespace, {"metadata": {"name": name}, "data": data})
    informer = run(Informer(client, CONFIG_MAPS.decoded_as(Counts), [namespace], ignore))
    await informer.synced.wait()
    assert (names(informer.items), names(informer.malformed)) == ("a", "b")
    await client.patch(CONFIG_MAPS, Key(namespace, "a"), {"data": {"x": ""}})
    await client.patch(CONFIG_MAPS, Key(namespace, "b"), {"data": {"x": None, "2": ""}})
    await eventually(lambda: (names(informer.items), names(informer.malformed)) == ("b", "a"))


async def test_an_entry_never_goes_back_in_time(client, namespace, run):
    seen, key = [], Key(namespace, "a")
    informer = run(Informer(client, CONFIG_MAPS, [namespace], lambda key, old, new: seen.append(new and new.data)))
    await informer.synced.wait()
    informer.store(first := await client.create(CONFIG_MAPS, namespace, {"metadata": {"name": "a"}}))
    for number in range(20):
        informer.store(await client.patch(CONFIG_MAPS, key, {"data": {"n": str(number)}}))
        informer.store(first)
    await client.delete(CONFIG_MAPS, key)
    await eventually(lambda: not informer.items)
    informer.store(first)
    assert seen == [{}, *({"n": str(number)} for number in range(20)), None]


async def test_an_expired_watch_lists_again(client, namespace, run, monkeypatch):
    await client.create(CONFIG_MAPS, namespace, {"metadata": {"name": "a"}})

    async def expired(*args, **options):
        monkeypatch.undo()
        await client.delete(CONFIG_MAPS, Key(namespace, "a"))
        await client.create(CONFIG_MAPS, namespace, {"metadata": {"name": "b"}})
        raise Expired("too old")
        yield

    monkeypatch.setattr(client, "watch", expired)
    informer = run(Informer(client, CONFIG_MAPS, [namespace], ignore))
    await eventually(lambda: names(informer.items) == "b")


async def test_a_cache_from_beyond_a_restored_backup_is_listed_again(client, namespace, run, monkeypatch):
    await client.create(CONFIG_MAPS, namespace, {"metadata": {"name": "a"}})

    async def lost_with_etcd(*args, **options):
        monkeypatch.undo()
        yield Event(
            str(10**9), ConfigMap(metadata=ObjectMeta(namespace=namespace, name="b", resource_version=str(10**9)))
        )
        raise Unavailable("the connection was closed")

    monkeypatch.setattr(client, "watch", lost_with_etcd)
    seen = []
    informer = run(Informer(client, CONFIG_MAPS, [namespace], lambda key, old, new: seen.append(key.name)))
    await eventually(lambda: (seen, names(informer.items)) == (["a", "b", "b"], "a"))


async def test_secrets_are_cached_without_their_values(client, namespace, run):
    informer = run(Informer(client, SECRET_METADATA, [namespace], ignore, keep=without_annotations))
    await informer.synced.wait()
    await client.create(SECRETS, namespace, {"metadata": {"name": "s", "annotations": {"applied": "canary"}}})
    assert "canary" not in repr(await eventually(lambda: informer.items))


async def test_buckets_come_and_go(client, namespace, run):
    def labelled(name, bucket):
        return {"metadata": {"name": name, "labels": {BUCKET_LABEL: str(bucket)}}}

    informer = run(BucketInformer(client, CONFIG_MAPS, [namespace], ignore))
    for bucket, name in enumerate("abc"):
        await client.create(CONFIG_MAPS, namespace, labelled(name, bucket))
    for buckets, expected in [({0}, "a"), ({0, 1}, "ab"), ({2}, "c"), ((), ""), ({1, 2}, "bc")]:
        informer.set_buckets(frozenset(buckets))
        await informer.synced.wait()
        assert names(informer.items) == expected
    await client.patch(CONFIG_MAPS, Key(namespace, "a"), labelled("a", 1))
    await client.patch(CONFIG_MAPS, Key(namespace, "c"), labelled("c", 0))
    await eventually(lambda: names(informer.items) == "ab")


async def test_an_object_can_be_read_ahead_of_its_list_which_does_not_undo_that(client, namespace, run, monkeypatch):
    made = [
        await client.create(CONFIG_MAPS, namespace, {"metadata": {"name": name, "labels": {BUCKET_LABEL: "0"}}})
        for name in "ab"
    ]
    pages, listed, go_on = client.pages, asyncio.Event(), asyncio.Event()

    async def slow(*args, **options):
        async for page in pages(*args, **options):
            listed.set()
            await go_on.wait()
            yield page

    monkeypatch.setattr(client, "pages", slow)
    seen, first = [], made[0].metadata
    informer = run(BucketInformer(client, CONFIG_MAPS, [namespace], lambda key, old, new: seen.append(new.data)))
    informer.set_buckets(frozenset({0}))
    await listed.wait()
    await client.patch(CONFIG_MAPS, first.key, {"data": {"n": "1"}})
    await informer.read_ahead(first)
    assert (names(informer.items), informer.awaits(first)) == ("a", True)
    go_on.set()
    await informer.synced.wait()
    assert (seen, informer.awaits(first)) == ([{"n": "1"}, {}], False)


async def test_a_lazy_informer_holds_only_what_changes_after_it_began(client, namespace, run):
    for name in "ab":
        await client.create(CONFIG_MAPS, namespace, {"metadata": {"name": name}})
    informer = run(Informer(client, CONFIG_MAPS, [namespace], ignore, lazy=True))
    await informer.synced.wait()
    await client.patch(CONFIG_MAPS, Key(namespace, "b"), {"data": {"n": "1"}})
    assert names(await eventually(lambda: informer.items)) == "b"


async def test_a_namespace_that_shuts_us_out_holds_up_no_other(client, namespace, run, monkeypatch):
    pages = client.pages

    def guarded(resource, where, *args, **options):
        if where == "lost":
            raise Forbidden("no Role", code=403)
        return pages(resource, where, *args, **options)

    monkeypatch.setattr(client, "pages", guarded)
    monkeypatch.setattr(informers, "LAST_RETRY_SECONDS", 0.2)
    await client.create(CONFIG_MAPS, namespace, {"metadata": {"name": "a"}})
    informer = run(Informer(client, CONFIG_MAPS, ["lost", namespace], ignore))
    await eventually(informer.synced.is_set)
    assert names(informer.items) == "a"
