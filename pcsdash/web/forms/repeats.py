"""A form that is submitted twice, by a double click or a reload, acts once.

Django masks the CSRF token anew for each page that it renders. So a POST with the same token and the same
values as an earlier one is a repeat. It waits for the first to end, and is then sent where the first was.
"""

import hashlib
import time
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.core.cache import cache
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.shortcuts import render
from django.utils.crypto import salted_hmac

# A claim ends by itself in case its process dies. Planning the largest change takes less time than this.
_CLAIM_SECONDS = 600
_WAIT_SECONDS = 50
_POLL_SECONDS = 0.1

Reply = dict[str, Any]  # the URL to go to, and the messages to show there


def shown_once(response: HttpResponse, url: str, message: str) -> HttpResponse:
    """Mark a page that shows a secret, and so cannot redirect. A repeat goes to the URL, with the message."""
    vars(response)["repeat_reply"] = {"url": url, "messages": [(messages.INFO, message)]}
    return response


class RepeatMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if not (key := _key_of(request)):
            return self.get_response(request)
        deadline = time.monotonic() + _WAIT_SECONDS
        while not cache.add(key, None, _CLAIM_SECONDS):
            if reply := cache.get(key):
                return _answer_again(request, reply)
            if time.monotonic() > deadline:
                return render(request, "409.html", status=409)
            time.sleep(_POLL_SECONDS)
        response = self.get_response(request)
        if reply := _reply_of(request, response):
            cache.set(key, reply, settings.SESSION_COOKIE_AGE)
        else:  # A refused form, a test or a download changed nothing, so it may run again.
            cache.delete(key)
        return response


def _key_of(request: HttpRequest) -> str | None:
    """What identifies a signed-in user's submit. It is keyed, since the values may include a password."""
    if request.method != "POST" or request.path.startswith("/api/") or "HX-Request" in request.headers:
        return None
    if len(request.POST.get("csrfmiddlewaretoken", "")) != CSRF_TOKEN_LENGTH or not request.user.pk:
        return None
    files = []
    for upload in (each for _, uploads in request.FILES.lists() for each in uploads):
        files.append(hashlib.sha256(upload.read()).hexdigest())
        upload.seek(0)
    submit = (request.user.pk, request.get_full_path(), list(request.POST.lists()), files)
    return f"submit:{salted_hmac('submit', ascii(submit), algorithm='sha256').hexdigest()}"


def _reply_of(request: HttpRequest, response: HttpResponseBase) -> Reply | None:
    if isinstance(response, HttpResponseRedirect):
        return {"url": response.url, "messages": _pending_messages(request)}
    return getattr(response, "repeat_reply", None)


def _answer_again(request: HttpRequest, reply: Reply) -> HttpResponse:
    # A browser drops the first response, and with it the cookie that carried the messages.
    pending = _pending_messages(request)
    for level, text in reply["messages"]:
        if (level, text) not in pending:
            messages.add_message(request, level, text)
    return HttpResponseRedirect(reply["url"])


def _pending_messages(request: HttpRequest) -> list[tuple[int, str]]:
    storage: Any = messages.get_messages(request)
    pending = [(each.level, str(each)) for each in storage]
    storage.used = False
    return pending
