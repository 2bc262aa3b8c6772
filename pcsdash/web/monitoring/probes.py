"""Answering load balancers' health checks."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase

from pcsdash.web.shell import healthz

Handler = Callable[[HttpRequest], HttpResponseBase]


def answer_probes(get_response: Handler) -> Handler:
    """Serve /healthz before the Host header is checked: a load balancer sends its target's IP address."""
    return lambda request: healthz(request) if request.path == "/healthz" else get_response(request)
