"""These tests check the shared cache on every kind of remote, and trimming it."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from buildctl.core import digests
from buildctl.core.errors import MissingError
from buildctl.core.events import Reporter
from buildctl.remotes import cache as caches
from buildctl.remotes.cache import CacheSettings, SharedCache
from buildctl.store.context import Context
from buildctl.workflows.publish import publish
from buildctl.workflows.published import published
from buildctl.workflows.pull import pull
from buildctl.workflows.trim import trim
from tests.remotes import services

KEY = "ab" * 32
folder_only = pytest.mark.parametrize("direct", ["folder"], indirect=True)


class Warnings(Reporter, list):
    warn = list.append


@pytest.fixture
def context(context):
    return Context(context.store, Warnings(), context.project)


def open_cache(url, context, **settings):
    return SharedCache(context, CacheSettings(url, **settings))


def put(cache, bundle, key=KEY):
    return cache.put(key, bundle, digests.of_file(bundle))


def test_threads_share_results_that_are_not_listed_as_published(direct, make, context, tmp_path):
    cache = open_cache(direct.url, context)

    def miss_then_hit(text):
        key, bundle = text * 64, make(text)
        assert not cache.get(key, tmp_path / key)
        assert put(cache, bundle, key)
        assert cache.get(key, tmp_path / key)
        assert (tmp_path / key).read_bytes() == bundle.read_bytes()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(miss_then_hit, "abcd"))
    assert context.reporter == []
    assert published(direct.url) == []


def test_a_damaged_entry_is_a_miss_and_the_next_put_repairs_it(direct, make, context, out):
    cache, bundle = open_cache(direct.url, context), make()
    put(cache, bundle)
    direct.damage(f"cache/results/{digests.of_file(bundle)}.tar.zst", digests.of_file(bundle))
    assert not cache.get(KEY, out) and not cache.get(KEY, out) and not out.exists()
    put(cache, bundle)
    # This registry never replaces a blob that it has.
    assert bool(cache.get(KEY, out)) == (direct.kind != "oci")
    assert len(context.reporter) == 1


@folder_only
@pytest.mark.parametrize(
    "content", ["", "[]", '{"format": 2}', '{"format": 1, "sha256": "../..", "size": 1}']
)
def test_a_damaged_key_is_repaired(direct, make, context, out, content):
    cache, bundle = open_cache(direct.url, context), make()
    put(cache, bundle)
    Path(direct.url, f"cache/keys/{KEY}.json").write_text(content)
    assert not cache.get(KEY, out)
    put(cache, bundle)
    assert cache.get(KEY, out)


@pytest.mark.parametrize("direct", ["s3", "oci"], indirect=True)
@pytest.mark.parametrize("kind", ["stall", "lose-answer", "429"])
def test_an_unreachable_cache_is_warned_of_once_and_left_alone(
    place, make, context, out, kind, monkeypatch
):
    monkeypatch.setattr(caches, "READ_TIMEOUT", 0.3)
    place.proxy.fault(kind, "*", times=100)
    cache = open_cache(place.url, context)
    for _ in range(3):
        assert not cache.get(KEY, out)
        assert not put(cache, make())
    assert len(place.proxy.requests) <= 2
    [warning] = context.reporter
    assert "going on without the cache" in warning


@pytest.mark.parametrize("direct", ["s3"], indirect=True)
def test_keys_that_cannot_write_still_read(direct, make, context, out, monkeypatch):
    put(open_cache(direct.url, context), make())
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "reader")
    cache = open_cache(direct.url, context)
    put(cache, make("other"), "cd" * 32)
    assert cache.get(KEY, out)
    assert "403" in context.reporter[0]


def test_a_folder_that_cannot_be_made_is_only_a_warning(make, context, out):
    bundle = make()
    cache = open_cache(str(bundle / "cache"), context)
    put(cache, bundle)
    assert not cache.get(KEY, out)
    assert len(context.reporter) == 1


@folder_only
def test_read_only_and_restricted_put_nothing(direct, make, context, out):
    vendor = make(restricted=True)
    put(open_cache(direct.url, context, read_only=True), make())
    put(open_cache(direct.url, context), vendor)
    assert not Path(direct.url).exists()
    put(open_cache(direct.url, context, allow_restricted=True), vendor)
    assert open_cache(direct.url, context, read_only=True).get(KEY, out)


@pytest.mark.parametrize("direct", ["oci"], indirect=True)
def test_offline_asks_no_server(place, make, context, out):
    cache = open_cache(place.url, Context(context.store, offline=True))
    put(cache, make())
    assert not cache.get(KEY, out) and place.proxy.requests == []


def test_trimming_removes_the_oldest_and_leaves_what_is_published(direct, make, context, cli, out):
    cache, old, new = open_cache(direct.url, context), make("old"), make("new")
    publish([old], to=direct.url)
    put(cache, old, "aa" * 32)
    put(cache, new, "bb" * 32)
    # S3 gives times in whole seconds.
    time.sleep(1.1)
    put(cache, new, "cc" * 32)
    old_size, new_size = old.stat().st_size, new.stat().st_size

    assert cli.json("trim", direct.url) == {"removed": 0, "freed": 0, "kept": old_size + new_size}
    assert "would remove 3 entries" in cli("trim", direct.url, "--max-size=0", "--dry-run").stdout
    trimmed = trim(direct.url, max_size=new_size)
    assert (trimmed.freed, trimmed.kept) == (old_size, new_size)
    assert not cache.get("aa" * 32, out / "old")
    assert cache.get("cc" * 32, out / "new")

    assert trim(direct.url, older_than=0).freed == new_size
    assert not cache.get("cc" * 32, out / "new")
    assert context.reporter == []
    assert pull("sample", remote=direct.url, out=out)[0].path.read_bytes() == old.read_bytes()
    if direct.kind != "oci":
        assert cache.remote.list_objects("cache") == []


@folder_only
def test_trimming_by_age_also_clears_what_killed_writers_left(direct, make, context, out):
    cache, root = open_cache(direct.url, context), Path(direct.url, "cache")
    put(cache, make("old"), "aa" * 32)
    (root / "keys/damaged.json").write_text("{")
    (root / "results/left.tar.zst").write_text("left")
    ten_days_ago = time.time() - 10 * 86400
    for path in root.glob("*/*"):
        os.utime(path, (ten_days_ago, ten_days_ago))
    put(cache, make("new"), "bb" * 32)
    (root / "results/arriving.tar.zst").write_text("its key comes next")
    assert trim(direct.url, older_than=7 * 86400).removed == 3
    assert len(list(root.glob("*/*"))) == 3
    assert (root / "results/arriving.tar.zst").exists()
    assert cache.get("bb" * 32, out)


def test_a_registry_that_allows_no_deleting_says_so(make, context, tmp_path):
    with services.registry(tmp_path, may_delete=False) as host:
        url = f"oci://{services.USER}:{services.PASSWORD}@{host}/cache"
        put(open_cache(url, context), make())
        with pytest.raises(MissingError, match="the registry does not allow it"):
            trim(url, max_size=0)


def test_packs_that_are_written_at_once_stay_whole_and_are_trimmed(direct, context, tmp_path):
    cache = open_cache(direct.url, context)

    def put_pack(base):
        path = tmp_path / os.urandom(8).hex()
        path.write_text(path.name)
        return cache.put_packs([KEY], base, path, "app")

    base = put_pack(None)
    with ThreadPoolExecutor() as threads:
        written = list(threads.map(put_pack, [base] * 3))
    assert trim(direct.url, context=context).kept == 32
    first, last = cache.find_packs(KEY)
    assert first == base and last in written
    for pack in (first, last):
        cache.download_pack(pack, tmp_path / "pack", "app")
        assert digests.of_file(tmp_path / "pack") == pack.sha256
    assert trim(direct.url, max_size=0, context=context).kept == 0
    assert not cache.find_packs(KEY)
