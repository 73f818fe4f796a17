"""`download`, with the real client against a local server that speaks the hub's protocol."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

import benchrun
from helpers import ROOT, declare_benchmark, make_gold, to_jsonl, write_file

OLD_COMMIT = "a" * 40
NEW_COMMIT = "b" * 40


class FakeHubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        is_api_request = path.startswith("/api/")
        _, owner, name, *rest = path.removeprefix("/api").strip("/").split("/", 5)
        commits = self.server.repositories.get(f"{owner}/{name}", {})
        commit = rest[1] if rest and rest[1] != "main" else next(reversed(commits), None)
        if commit not in commits:
            return self.send_reply(404, b"{}", {"X-Error-Code": "RevisionNotFound"})
        if is_api_request and rest[:1] == ["tree"]:
            return self.send_tree_page(list(commits[commit]))
        if is_api_request:
            # As for a large repository, `siblings` does not list the files.
            info = {"id": f"{owner}/{name}", "sha": commit, "siblings": []}
            return self.send_reply(200, json.dumps(info).encode(), {})
        body = commits[commit][rest[2]]
        headers = {"X-Repo-Commit": commit, "ETag": f'"{hashlib.sha1(body).hexdigest()}"'}
        return self.send_reply(200, body, headers)

    do_HEAD = do_GET

    def send_tree_page(self, files):
        """Send one page of two files, with a link to the next."""
        url = urlsplit(self.path)
        start = int(parse_qs(url.query).get("cursor", [0])[0])
        page = [
            {"type": "file", "path": name, "size": 1, "oid": OLD_COMMIT}
            for name in files[start:][:2]
        ]
        headers = {}
        if files[start + 2 :]:
            link = f"http://{self.headers['Host']}{url.path}?cursor={start + 2}"
            headers["Link"] = f'<{link}>; rel="next"'
        self.send_reply(200, json.dumps(page).encode(), headers)

    def send_reply(self, status, body, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def download():
    """The client reads its endpoint when it is imported, so it runs in a subprocess."""
    with ThreadingHTTPServer(("127.0.0.1", 0), FakeHubHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        hub_environment = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": "cache",
        }
        hub_environment |= {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}

        def run(repositories, *arguments):
            server.repositories = repositories
            command = [sys.executable, "-m", "benchrun", "download", "out", "--plugin", *arguments]
            # The caller's hub settings, such as timeouts and tokens, must not reach the client.
            inherited = {key: value for key, value in os.environ.items() if key[:3] != "HF_"}
            return subprocess.run(
                command, env=inherited | hub_environment, capture_output=True, text=True
            )

        yield run
        server.shutdown()


def declare_published(**keys):
    return declare_benchmark(
        published={"repository": "lab/demo", "splits": {"test": "d/t.jsonl"}} | keys
    )


def make_history(newest):
    commits = {OLD_COMMIT: to_jsonl(make_gold("a")), NEW_COMMIT: newest}
    return {"lab/demo": {commit: {"d/t.jsonl": text.encode()} for commit, text in commits.items()}}


def read_revision():
    return json.loads(Path("out/download.json").read_text())["revision"]


def test_download_records_pinned_or_latest_revision(download):
    hub = make_history(to_jsonl(make_gold("a", "b")))
    assert "test: 1 case" in download(hub, declare_published(revision=OLD_COMMIT)).stdout
    assert read_revision() == OLD_COMMIT
    assert "--force" in download(hub, declare_published()).stderr
    assert read_revision() == OLD_COMMIT
    assert "test: 2 cases" in download(hub, declare_published(), "--force").stdout
    assert read_revision() == NEW_COMMIT


def test_download_record_matches_released_sample(download):
    download(
        {"lab/urgency": {OLD_COMMIT: {"d/t.jsonl": to_jsonl(make_gold("a")).encode()}}},
        declare_published(repository="lab/urgency"),
    )
    sample = ROOT / "tests/formats/45a9acc/download-1/download.json"
    assert Path("out/download.json").read_text() == sample.read_text()


def test_download_follows_pagination(download):
    files = {f"d/{n}.jsonl": to_jsonl(make_gold("a", id=[f"c{n}"])).encode() for n in range(5)}
    result = download({"lab/demo": {NEW_COMMIT: files}}, declare_published(splits={"test": "d"}))
    assert "test: 5 cases" in result.stdout


def test_invalid_data_is_reported_with_line_and_kept(download):
    result = download(make_history(to_jsonl(make_gold("a")) + "{oops\n"), declare_published())
    assert (result.returncode, read_revision()) == (1, NEW_COMMIT)
    assert f"{Path('out/d/t.jsonl')}:2" in result.stderr


def test_failed_download_writes_nothing(download):
    result = download(make_history(""), declare_published(), "--revision", "v9")
    assert (result.returncode, Path("out").exists()) == (2, False)
    assert "cannot download lab/demo at v9" in result.stderr
    result = download({"lab/demo": {NEW_COMMIT: {"../escaped.jsonl": b""}}}, declare_published())
    assert (result.returncode, Path("out").exists()) == (1, False)
    assert "outside the output directory" in result.stderr


@pytest.mark.parametrize(
    ("plugin", "repository", "commit"),
    [
        ("ccip", "ClarusC64/clinical-constraint-intervention-planning-v0.1", NEW_COMMIT),
        ("cmesi", "ClarusC64/clinical-intervention-sequencing-and-state-control-v0.2", NEW_COMMIT),
        ("medbench", "yrdu/systemone-medbench", "f704b2a1785770e5a673d9725f8fb605f2f22e01"),
    ],
)
@pytest.mark.slow
def test_download_published_benchmarks(download, plugin, repository, commit):
    directory = benchrun.example(plugin, "example").folder
    paths = [path for path in (directory / "data").rglob("*") if path.is_file()]
    files = {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}
    if plugin != "medbench":
        files["scorer.py"] = b"open('scorer-ran', 'w')"
    result = download({repository: {commit: files}}, plugin)
    assert (result.returncode, read_revision()) == (0, commit), result.stderr
    assert {name: Path("out", name).read_bytes() for name in files} == files
    assert not list(Path().rglob("scorer-ran"))


def test_download_requires_published_data_and_hub_extra(cli, monkeypatch):
    assert "no published data" in cli("download --plugin triagebench out").err
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    write_file("out/keep", "")
    assert "pip install huggingface_hub" in cli("download --plugin ccip out").err
