"""Runs the web app under gunicorn, in this process and its workers, until SIGTERM."""

import logging
import os
import re
import threading
import time
from collections.abc import Iterable
from contextlib import closing
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from gunicorn.app.base import BaseApplication
from gunicorn.workers.gthread import ThreadWorker

from mycel.node import Node
from webapp.app import create_app
from webapp.backend import THREADS, Backend
from webapp.listener import listen
from webapp.metrics import counted
from webapp.owner import remember_port
from webapp.ratelimit import RateLimit

LONGEST_QUEUE_SECONDS = 1.0

_NEVER_SHED = ("/healthz", "/livez")
_NAMES_A_VISITOR = re.compile(r"^(Invalid request|Error handling request)\b.*", re.DOTALL)
_current = threading.local()


def serve(node: Node, port: int | None = None) -> None:
    port = port or node.config.web.port
    listener = listen(node.config.web.bind, port)
    remember_port(node, port)
    logging.getLogger("gunicorn.error").addFilter(_without_address_or_query)
    with closing(RateLimit(node.config.web.requests_per_minute)) as rate_limit:
        _Server(node, listener.detach(), rate_limit).run()


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, node: Node, listener: int, rate_limit: RateLimit) -> None:
        self._node = node
        self._listener = listener
        self._rate_limit = rate_limit
        self._backend: Backend | None = None
        super().__init__()

    def load_config(self) -> None:
        settings = {
            "bind": f"fd://{self._listener}",
            "workers": self._node.config.web.workers or min(max((os.cpu_count() or 1) // 2, 1), 4),
            "worker_class": _TimingWorker,
            "threads": THREADS,
            "keepalive": 75,  # longer than proxies keep theirs, so that they close first
            "timeout": 120,
            "graceful_timeout": 5,
            "limit_request_line": 8190,
            "forwarded_allow_ips": "",  # proxy.py decides what to believe
            "control_socket_disable": True,
            "loglevel": "warning",
            "worker_exit": lambda _arbiter, _worker: self._backend and self._backend.close(),
        }
        for name, value in settings.items():
            self.cfg.set(name, value)

    def load(self) -> WSGIApplication:
        """Runs in each worker after the fork, which an open index would not survive."""
        self._backend = Backend(self._node)
        app = _shedding(create_app(self._backend, self._rate_limit))
        return counted(app, lambda: _current.waited)


class _TimingWorker(ThreadWorker):  # type: ignore[misc]
    """Notes how long each request waited for a thread."""

    def enqueue_req(self, conn: Any) -> None:
        conn.queued_at = time.monotonic()
        super().enqueue_req(conn)

    def handle(self, conn: Any) -> Any:
        _current.waited = time.monotonic() - conn.queued_at
        return super().handle(conn)


def _shedding(app: WSGIApplication) -> WSGIApplication:
    """Refusing what has waited too long costs almost nothing, so the queue cannot grow."""

    def answer(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        if _current.waited < LONGEST_QUEUE_SECONDS or environ["PATH_INFO"].endswith(_NEVER_SHED):
            return app(environ, start)
        body = b'{"error": "The node is busy. Try again in a moment."}'
        headers = {"Content-Type": "application/json", "Content-Length": str(len(body))}
        start("503 Service Unavailable", [*headers.items(), ("Retry-After", "1")])
        return [body]

    return answer


def _without_address_or_query(record: logging.LogRecord) -> bool:
    record.msg, record.args = _NAMES_A_VISITOR.sub(r"\1", record.getMessage()), ()
    return True
