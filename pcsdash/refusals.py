"""The two ways in which a function refuses a request, besides Django's PermissionDenied and Http404.

Each message names the cause, and pages and the API show it unchanged.
"""

from pcsdash.text import is_storable


class Refusal(Exception):
    pass


class Invalid(Refusal):
    """The request itself is wrong (HTTP 422)."""


class WrongState(Refusal):
    """The request is sound, but not as things stand (HTTP 409)."""


def checked_text(label: str, text: str, limit: int, *, required: bool = False) -> str:
    """A person's text, trimmed, if it can be stored."""
    text = text.strip()
    if required and not text:
        raise Invalid(f"{label} is required.")
    if len(text) > limit:
        raise Invalid(f"{label} must have at most {limit} characters.")
    if not is_storable(text):
        raise Invalid(f"{label} holds a NUL or a broken character.")
    return text
