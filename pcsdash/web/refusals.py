"""Showing why a request was refused."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib import messages
from django.forms import BaseForm
from django.http import HttpRequest

from pcsdash.refusals import Refusal


@contextmanager
def shown(where: BaseForm | HttpRequest) -> Iterator[None]:
    """Catch a refusal and show it as a message, or on the form, which keeps what was typed."""
    try:
        yield
    except Refusal as refusal:
        if isinstance(where, BaseForm):
            where.add_error(None, str(refusal))
        else:
            messages.error(where, str(refusal))
