"""The real hub client, against a hub on loopback."""

import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from fitgap.models.hub import BACKBONES, PINNED
from support import python

pytest.importorskip("huggingface_hub")

NAME, LATEST = "facebook/dinov2-small", "f" * 40
FILES = {
    "config.json": b'{"model_type": "dinov2"}',
    "preprocessor_config.json": b"{}",
    "model.safetensors": b"weights",
}
LOCATE = """
import sys
from fitgap.models import hub
try:
    files = sorted(file.name for file in hub.locate(sys.argv[1]).iterdir())
    print(hub.revision(sys.argv[1]), *files)
except hub.ModelError as error:
    print(error)
"""


class Hub(BaseHTTPRequestHandler):
    protocol_version, clients = "HTTP/1.1", set()

    def do_GET(self):
        self.clients.add(self.client_address)
        path = self.path.partition("?")[0]
        commit = next((part for part in path.split("/") if len(part) == 40), LATEST)
        status, headers = 200, {"X-Repo-Commit": commit}
        if "/tree/" in path:
            listed = (
                {"type": "file", "path": n, "size": len(c), "oid": n} for n, c in FILES.items()
            )
            body = json.dumps([*listed]).encode()
        elif path.startswith("/api/"):
            body = json.dumps({"id": NAME, "sha": commit}).encode()
        elif "gated" in path:
            status, body, headers = 401, b"", {"X-Error-Code": "GatedRepo"}
        else:
            body = FILES[path.rpartition("/")[2]]
        self.send_response(status)
        headers |= {"ETag": hashlib.sha256(body).hexdigest(), "Content-Length": len(body)}
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name in [name for name in os.environ if name.startswith("HF_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield
        server.shutdown()


@pytest.mark.parametrize("lacking", ["config.json", "preprocessor_config.json"])
def test_a_cache_that_another_library_began_is_completed(tmp_path, monkeypatch, lacking):
    snapshot = tmp_path / "hub" / "models--facebook--dinov2-small" / "snapshots" / PINNED[NAME]
    snapshot.mkdir(parents=True)
    for name in FILES.keys() - {lacking}:
        (snapshot / name).write_bytes(FILES[name])
    whole = [PINNED[NAME], *sorted(FILES)]
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert f"lacks {lacking}" in python(LOCATE, NAME)
    for offline in ("0", "1"):
        monkeypatch.setenv("HF_HUB_OFFLINE", offline)
        assert python(LOCATE, NAME).split() == whole


def test_named_backbones_are_pinned_and_any_other_can_be():
    assert PINNED.keys() == set(BACKBONES.values())
    assert python(LOCATE, "someone/other").startswith(LATEST)
    assert python(LOCATE, f"{NAME}@{'a' * 40}").startswith("a" * 40)


def test_a_download_takes_one_connection():
    Hub.clients.clear()
    assert python(LOCATE, NAME).split() == [PINNED[NAME], *sorted(FILES)] and len(Hub.clients) == 1


def test_a_gated_model_says_how_to_get_access():
    assert "is gated. Ask for access" in python(LOCATE, "someone/gated")
