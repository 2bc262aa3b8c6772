"""URLs for the rows of a list, where a call of `reverse` for each would be much of the page's cost."""

from functools import cache

from django.urls import get_script_prefix, reverse

_PLACEHOLDER = 987654321


def url_for(name: str, pk: int) -> str:
    return _pattern(name, get_script_prefix()).replace(str(_PLACEHOLDER), str(pk))


@cache
def _pattern(name: str, prefix: str) -> str:
    return reverse(name, args=[_PLACEHOLDER])
