"""What is asked of S3, and how its failures are told. The store here is a small one in memory, on loopback."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit
from xml.sax.saxutils import escape

import pytest

from logitd.api.runtime import version_cache
from logitd.common import s3
from logitd.common.errors import InvalidInput, NotFound, Unavailable
from logitd.common.settings import Settings
from logitd.datasets.sources import connect_to_root, find_files
from logitd.store.store import Store

ROOT = "s3://bucket/data"


class Handler(BaseHTTPRequestHandler):
    """Unlike SeaweedFS, and like S3, it keeps any key as it is given."""

    protocol_version = "HTTP/1.1"

    def handle_request(self):
        server, url = self.server, urlsplit(self.path)
        key, query = unquote(url.path).removeprefix("/bucket/"), parse_qs(url.query)
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        prefix = query.get("prefix", [""])[0]
        server.requests.append(("LIST", prefix) if "list-type" in query else (self.command, key))
        server.ports.add(self.client_address[1])
        if server.refusal:
            self.answer(*server.refusal)
        elif "list-type" in query:
            self.answer(200, self.listing(prefix, "delimiter" in query))
        elif self.command == "PUT":
            taken = key in server.objects and "if-none-match" in self.headers
            server.objects.setdefault(key, body)
            self.answer(412 if taken else 200)
        elif key not in server.objects:
            self.answer(404)
        elif "range" in self.headers:
            first, last = map(int, self.headers["range"].removeprefix("bytes=").split("-"))
            data = server.objects[key]
            self.answer(206, data[first : last + 1], {"content-range": f"bytes {first}-{last}/{len(data)}"})
        else:
            self.answer(200, server.objects[key])

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = handle_request

    def listing(self, prefix, has_delimiter):
        items = {}
        for key, data in sorted(self.server.objects.items()):
            folder, slash, _ = key.removeprefix(prefix).partition("/")
            if key.startswith(prefix) and slash and has_delimiter:
                items[f"<CommonPrefixes><Prefix>{escape(prefix + folder)}/</Prefix></CommonPrefixes>"] = None
            elif key.startswith(prefix):
                facts = f"<Size>{len(data)}</Size><LastModified>2026-01-01T00:00:00Z</LastModified>"
                items[f"<Contents><Key>{escape(key)}</Key>{facts}</Contents>"] = None
        return f"<ListBucketResult>{''.join(sorted(items))}</ListBucketResult>".encode()

    def answer(self, status, body=b"", headers=None):
        self.send_response_only(status)
        standard = {"content-length": len(body), "etag": '"1"', "last-modified": self.date_time_string()}
        for header in (standard | (headers or {})).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)


@pytest.fixture
def bucket(monkeypatch):
    for variable in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(variable)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, ThreadPoolExecutor(1) as pool:
        server.objects, server.requests, server.ports, server.refusal = {}, [], set(), None
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy-id")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy-secret")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        pool.submit(server.serve_forever, 0.01)
        yield server
        server.shutdown()
    connect_to_root.cache_clear()


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("AWS_ENDPOINT_URL", "127.0.0.1:8333"),
        ("AWS_ENDPOINT_URL", "localhost"),
        ("AWS_ENDPOINT_URL", ""),
        ("AWS_ENDPOINT_URL", "http://"),
        ("AWS_ENDPOINT_URL", "http:/127.0.0.1"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:99999"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1/a b"),
        ("AWS_ENDPOINT_URL", '"http://127.0.0.1"'),
        ("AWS_ENDPOINT_URL_S3", "127.0.0.1:8333"),
        ("AWS_ACCESS_KEY_ID", "dummy-id\n"),
        ("AWS_ACCESS_KEY_ID", None),
        ("AWS_SECRET_ACCESS_KEY", "dummy-secret\r\n"),
        ("AWS_SECRET_ACCESS_KEY", " dummy-secret"),
        ("AWS_SECRET_ACCESS_KEY", None),
        ("AWS_SESSION_TOKEN", "dummy\ntoken"),
        ("AWS_REGION", "EU (Ireland)"),
        ("AWS_DEFAULT_REGION", "eu-west-1\n"),
    ],
    ids=ascii,
)
def test_a_bad_setting_is_named_before_any_request(bucket, monkeypatch, variable, value):
    monkeypatch.delenv(variable) if value is None else monkeypatch.setenv(variable, value)
    with pytest.raises(InvalidInput, match=rf"{variable}\b") as refusal:
        Store("s3://bucket")
    assert "dummy" not in refusal.value.detail
    assert not bucket.requests


@pytest.mark.parametrize("endpoint", ["https://127.0.0.1/", "http://[::1]:8333", "http://localhost/s3/v1"])
def test_sound_endpoints_are_taken(bucket, monkeypatch, endpoint):
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    assert Store("s3://bucket/").files.is_remote


@pytest.mark.parametrize(
    "url", ["s3://", "s3://my bucket/a", "s3://bucket/a//b", "s3://bucket/a\n", "gs://b"]
)
def test_a_bad_location_is_refused(bucket, url):
    with pytest.raises(InvalidInput, match="is no store"):
        Store(url)


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [
        (301, "<Code>PermanentRedirect</Code>", "Set AWS_REGION to that of the bucket"),
        (
            400,
            "<Code>AuthorizationHeaderMalformed</Code><Message>dummy-id; expecting 'eu-west-1'</Message>",
            "Set AWS_REGION to eu-west-1",
        ),
        (
            403,
            "<Code>InvalidAccessKeyId</Code><AWSAccessKeyId>dummy-id</AWSAccessKeyId>",
            "InvalidAccessKeyId",
        ),
    ],
)
def test_a_refusal_names_its_cause(bucket, status, body, words):
    bucket.refusal = status, f"<Error>{body}</Error>".encode()
    with pytest.raises(Unavailable, match=words) as refusal:
        Store("s3://bucket").get("default")
    assert "dummy" not in refusal.value.detail


@pytest.fixture
def throttled(bucket, monkeypatch):
    """A proxy before the bucket that sends 100 kB a second, and a patience that such a second outlasts."""

    async def pump(reader, writer, rate):
        try:
            while data := await reader.read(4096):
                await asyncio.sleep(len(data) / rate)
                writer.write(data)
        finally:
            writer.close()

    async def relay(reader, writer):
        answers, requests = await asyncio.open_connection("127.0.0.1", bucket.server_port)
        await asyncio.gather(pump(reader, requests, 1e5), pump(answers, writer, 1e9))

    async def behind_proxy(work):
        async with await asyncio.start_server(relay, "127.0.0.1", 0) as proxy:
            monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
            return await asyncio.to_thread(work)

    monkeypatch.setattr(s3, "SILENCE", timedelta(seconds=1))
    return lambda work: asyncio.run(behind_proxy(work))


def test_a_slow_upload_is_not_taken_for_a_silent_store(bucket, throttled):
    data = os.urandom(150_000)
    assert throttled(lambda: Store("s3://bucket").files.create("a/1.npz", data))
    assert bucket.objects["a/1.npz"] == data
    assert bucket.requests.count(("PUT", "a/1.npz")) == 1


@pytest.fixture
def keys(bucket):
    names = "a.csv b.csv in/1.csv in/2.csv in/_SUCCESS in/x/3.csv in/_tmp/4.csv in2/x/5.csv [1]/6.csv"
    odd = ["logs//7.csv", "notes/../8.csv", "tabs/a\tb.csv"]
    bucket.objects |= {f"data/{name}": b"x,y\n1,2\n" for name in [*names.split(), *odd]} | {"data/in/": b""}


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("a.csv", "a.csv"),
        (".", "a.csv b.csv"),
        ("*.csv", "a.csv b.csv"),
        ("in", "in/1.csv in/2.csv"),
        ("in/**/*.csv", "in/1.csv in/2.csv in/x/3.csv"),
        ("in/**/**/3.csv", "in/x/3.csv"),
        ("in*/x/*", "in2/x/5.csv in/x/3.csv"),
        ("in/_tmp/*", "in/_tmp/4.csv"),
        ("[1]", "[1]/6.csv"),
    ],
)
def test_odd_keys_elsewhere_in_the_root_do_no_harm(keys, source, names):
    assert {file.name for file in find_files(source, ROOT)} == set(names.split())


@pytest.mark.parametrize(
    ("source", "key"), [("logs", "logs//"), ("notes/*", r"\.\."), ("tabs", r"a\\tb.csv")]
)
def test_an_odd_key_among_the_shards_is_named(keys, source, key):
    with pytest.raises(Unavailable, match=f"because of the key .*{key}"):
        find_files(source, ROOT)


def test_one_file_takes_no_listing_and_one_connection(bucket, keys):
    [file] = find_files("a.csv", ROOT)
    assert b"".join(file.read(start, 2) for start in range(0, 10, 2)) == b"x,y\n1,2\n"
    assert [method for method, _ in bucket.requests] == ["HEAD", *["GET"] * 4]
    assert len(bucket.ports) < 4  # a connection may be a moment late in returning to the pool


def test_unknown_models_cost_few_listings(bucket, monkeypatch):
    monkeypatch.setattr(version_cache, "_FRESH_SECONDS", 60)
    bucket.objects["churn/1.npz"] = b"1"

    async def ask(cache, name):
        bucket.requests.clear()
        with pytest.raises(NotFound, match="The models are 'churn'"):
            await cache.find(name)
        return bucket.requests

    async def run():
        cache = version_cache.VersionCache(Store("s3://bucket"), Settings(), print)
        await ask(cache, "first")
        assert await ask(cache, "second") == [("LIST", "second/")]
        assert await ask(cache, "second") == []
        cache.change_token.renew()
        assert await ask(cache, "second") == [("LIST", "second/")]
        monkeypatch.setattr(version_cache, "_FRESH_SECONDS", 0)
        assert await ask(cache, "second") == [("LIST", "second/")]

    asyncio.run(run())
