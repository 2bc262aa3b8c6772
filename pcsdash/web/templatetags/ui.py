"""The shared parts of pages. `pcsdash.web` lists them."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from django import forms, template
from django.template import RequestContext
from django.template.loader import render_to_string
from django.templatetags.static import static
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from pcsdash.access import scope
from pcsdash.access.models import Role, User
from pcsdash.fleet.models import Resource
from pcsdash.lists.paging import Page
from pcsdash.pcs.kinds import Kind, has_failed, in_transition
from pcsdash.pcs.spec import Spec
from pcsdash.web import wording

register = template.Library()

# Each group of statuses has its own icon, so that colour is never the only difference.
_LOOKS = {
    ("success", "circle-dot"): "active",
    ("success", "circle-check"): "succeeded passed resolved ok accepted",
    ("info", "loader-2"): "running",
    ("info", "clock"): "queued waiting",
    ("warning", "hourglass"): "awaiting_approval",
    ("warning", "player-pause"): "paused suspended",
    ("warning", "alert-triangle"): "warning conflict unproven",
    ("danger", "alert-octagon"): "failed gate_failed error broken",
    ("danger", "ban"): "rejected refused",
    ("neutral", "circle-dashed"): "planned pending",
    ("neutral", "circle-minus"): "unchanged skipped cancelled deleted gone",
    ("neutral", "bell-off"): "muted",
}
_LOOK_OF = {word: each for each, words in _LOOKS.items() for word in words.split()}
_TONE_ICONS = {
    "success": "circle-check",
    "info": "info-circle",
    "warning": "alert-triangle",
    "danger": "alert-octagon",
    "neutral": "circle-minus",
}
_UNITS = ((365 * 86400, "y"), (86400, "d"), (3600, "h"), (60, "min"), (1, "s"))


@register.simple_tag
@lru_cache(maxsize=512)
def icon(name: str, css: str = "") -> str:
    sprite = static("vendor/tabler/icons.svg")
    return format_html('<svg class="icon {}" aria-hidden="true"><use href="{}#{}"/></svg>', css, sprite, name)


def tone_icon(tone: str) -> str:
    return icon(_TONE_ICONS[tone])


@register.filter
def look(value: str) -> tuple[str, str]:
    """A status's tone and icon."""
    word = "failed" if has_failed(value) else "running" if in_transition(value) else value.lower()
    return _LOOK_OF.get(word, ("neutral", "help-circle"))


@register.simple_tag
@lru_cache(maxsize=512)
def status(value: str, label: str = "", tone: str = "", count: int | None = None) -> str:
    tone, shape = (tone, _TONE_ICONS[tone]) if tone else look(value)
    words = label or value.replace("_", " ").capitalize()
    if count is not None:
        words = f"{count:,} {words.lower()}"
    return format_html('<span class="state tone-{}" title="{}">{}{}</span>', tone, value, icon(shape), words)


@register.simple_tag
def resource_status(resource: Resource) -> str:
    return status("gone" if resource.gone_at else resource.status)


@register.simple_tag
def ago(moment: datetime | None, never: str = "never") -> str:
    if not moment:
        return never
    seconds = (timezone.now() - moment).total_seconds()
    span = next((f"{abs(seconds) // size:.0f} {unit}" for size, unit in _UNITS if abs(seconds) >= size), "")
    words = "just now" if abs(seconds) < 5 else f"{span} ago" if seconds > 0 else f"in {span}"
    exact = moment.astimezone(UTC).isoformat()
    return SafeString(f'<time datetime="{exact}" title="{exact[:10]} {exact[11:19]} UTC">{words}</time>')


@register.simple_block_tag
def empty(content: str, shape: str, title: str, tone: str = "neutral") -> str:
    return render_to_string(
        "ui/empty.html", {"content": content, "shape": shape, "title": title, "tone": tone}
    )


@register.simple_block_tag
def notice(content: str, tone: str, title: str = "") -> str:
    tone = "danger" if tone == "error" else tone
    values = {"content": content, "shape": _TONE_ICONS[tone], "title": title, "tone": tone}
    return render_to_string("ui/notice.html", values)


@register.inclusion_tag("ui/code.html")
def code(text: str, title: str = "") -> dict[str, Any]:
    return {"text": text, "title": title}


@register.inclusion_tag("ui/copyable.html")
def copyable(text: str) -> dict[str, Any]:
    return {"text": text}


@register.inclusion_tag("ui/diff.html")
def diff_table(
    rows: Iterable[Mapping[str, Any]], kind: str = "", names: wording.Names | None = None
) -> dict[str, Any]:
    return {"rows": wording.diff_rows(rows, Kind(kind) if kind else None, names)}


@register.inclusion_tag("ui/spec.html")
def spec_table(spec: Spec, kind: str, names: wording.Names | None = None) -> dict[str, Any]:
    return {"sections": list(wording.spec_sections(Kind(kind), spec, names).items())}


@register.inclusion_tag("ui/chips.html", takes_context=True)
def chips(context: RequestContext, form: forms.BaseForm) -> dict[str, Any]:
    query, found = context.request.GET.copy(), []
    query.pop("cursor", None)
    for field in form:
        if field.is_hidden or field.name == "sort":
            continue
        values = [value for value in query.getlist(field.html_name) if value]
        labels = {str(value): label for value, label in getattr(field.field, "choices", ())} if values else {}
        for value in values:
            rest = query.copy()
            rest.setlist(field.html_name, [other for other in values if other != value])
            found.append(
                {"field": field, "value": labels.get(value, value), "without": f"?{rest.urlencode()}"}
            )
    return {"chips": found, "form": form, "path": context.request.path}


@register.inclusion_tag("ui/sort_header.html", takes_context=True)
def sort_header(
    context: RequestContext, key: str, label: str, default: bool = False, css: str = ""
) -> dict[str, Any]:
    current = context.request.GET.get("sort") or (key if default else "")
    direction = {key: "ascending", f"-{key}": "descending"}.get(current)
    target = f"-{key}" if current == key else key
    return {"request": context.request, "label": label, "direction": direction, "target": target, "css": css}


@register.inclusion_tag("ui/pager.html", takes_context=True)
def pager(context: RequestContext, page: Page[Any], path: str = "", counted: bool = True) -> dict[str, Any]:
    """`path` is for a page that is shown in response to a POST to another URL."""
    return {
        "request": context.request,
        "page": page,
        "path": path or context.request.path,
        "counted": counted,
    }


@register.inclusion_tag("ui/export_csv.html", takes_context=True)
def export_csv(context: RequestContext) -> dict[str, Any]:
    return {"request": context.request}


@register.filter
def can(user: object, role: str) -> bool:
    return isinstance(user, User) and scope.may_somewhere(user, Role(role))


@register.simple_tag(takes_context=True)
def may(context: RequestContext, role: str, account_id: str | None = None) -> bool:
    """Whether the user has the role on that account or, given none, on all."""
    user = context.request.user
    return isinstance(user, User) and scope.may(user, Role(role), [account_id or None])


@register.filter
def styled(field: forms.BoundField) -> str:
    """A field's widget, with Tabler's class for it."""
    widget = field.field.widget
    if isinstance(widget, forms.CheckboxInput | forms.RadioSelect):
        css = "form-check-input"
    else:
        css = "form-select" if isinstance(widget, forms.Select) else "form-control"
    classes = (css, widget.attrs.get("class"), field.errors and "is-invalid")
    return field.as_widget(attrs={"class": " ".join(str(name) for name in classes if name)})


@register.filter
def duration(seconds: int) -> str:
    return wording.duration(seconds)
