"""gunicorn, configured only by this module."""

import math
import socket
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connections
from django.urls import get_resolver
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger
from gunicorn.workers.gthread import ThreadWorker

from pcsdash.cli import startup
from pcsdash.threads import Pool


class PropagatingLogger(Logger):  # type: ignore[misc]
    """Sends gunicorn's messages to pcsdash's logging. There is no access log: paths hold one-time links."""

    def setup(self, cfg: Any) -> None:
        self.error_log.propagate = True


class Threads(ThreadWorker):  # type: ignore[misc]
    def get_thread_pool(self) -> Pool:
        return Pool(self.cfg.threads)


class WebServer(BaseApplication):  # type: ignore[misc]
    def __init__(self, listener: socket.socket, workers: int) -> None:
        self.options = {
            "bind": f"fd://{listener.detach()}",
            "workers": workers,
            "worker_class": Threads,
            "threads": 8,
            "preload_app": True,
            "graceful_timeout": 10,
            "keepalive": math.ceil(settings.KEEPALIVE_SECONDS),
            "limit_request_line": 8190,
            "logger_class": PropagatingLogger,
            "control_socket_disable": True,
            # Django decides whether to believe X-Forwarded-Proto, by PCSDASH_URL.
            "secure_scheme_headers": {},
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        application = get_wsgi_application()
        get_resolver().url_patterns  # noqa: B018 (imports every view once, before the workers fork)
        connections.close_all()
        startup.tune_garbage_collector()
        return application
