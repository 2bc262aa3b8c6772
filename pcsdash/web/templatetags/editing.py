from typing import Any

from django import template
from django.urls import reverse
from django.utils.http import urlencode

from pcsdash.access.models import User
from pcsdash.web.editing.bulk import url_of_draft

register = template.Library()


@register.simple_tag
def create_url(kind: str, **query: Any) -> str:
    """The form for a new resource. It takes `parent`, `copy` and `from_step`, each a primary key."""
    url = reverse(f"{kind.replace('_', '-')}-create")
    given = {name: value for name, value in query.items() if value}
    return f"{url}?{urlencode(given)}" if given else url


@register.filter
def list_url(kind: str) -> str:
    return reverse(f"{kind.replace('_', '-')}-list")


@register.simple_tag
def bulk_form_url(user: User, change_id: int) -> str:
    """The bulk form that this user planned the change with, or ""."""
    return url_of_draft(user, f"change-{change_id}")
