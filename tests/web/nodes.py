"""Real nodes and sites for the web tests to talk to."""

import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import httpx

from benchmarks.harness import free_port, running
from mycel.node import Node
from tests.support import MYCEL, eventually
from webapp.owner import Owner


class Served(NamedTuple):
    node: Node
    port: int
    process: subprocess.Popen

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def log(self):
        return (self.node.path / "log.txt").read_text()


@contextmanager
def served(node, *command, port=None):
    """By default, only the web service."""
    port = port or free_port()
    arguments = [*MYCEL, "--data", node.path, *(command or ("service", "web")), "--port", port]
    with (
        (node.path / "log.txt").open("w") as log,
        running(arguments, stdout=log, stderr=log) as process,
    ):
        server = Served(node, port, process)

        def is_ready():
            assert process.poll() is None, server.log
            try:
                return httpx.get(f"{server.url}/healthz", trust_env=False).is_success
            except httpx.TransportError:
                return False

        eventually(is_ready)
        yield server


def bearer(node):
    return {"Authorization": f"Bearer {Owner(node).keys.token}"}


@contextmanager
def site(pages):
    """Serves HTML by path. Gives its address, and the list of paths that were asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            body = pages.get(self.path, "").encode()
            self.send_response(200 if body else 404)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()
