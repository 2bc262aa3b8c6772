"""The reply to a request that has crashed. It uses no database, which may be the cause."""

import sys

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string

from pcsdash.disk import full_disk


def server_error(request: HttpRequest) -> HttpResponse:
    cause = full_disk(sys.exception())
    detail = (
        f"{cause} Nothing can be saved until there is space."
        if cause
        else "pcsdash had an internal error. The web process's log has the details."
    )
    status = 507 if cause else 500
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": detail}, status=status)
    return HttpResponse(render_to_string("500.html", {"detail": detail}), status=status)
