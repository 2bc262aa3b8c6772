"""The body of a list of resources. It is built here, as a template takes several times as long."""

from collections.abc import Sequence
from html import escape

from django.utils.safestring import SafeString

from pcsdash.web.links import url_for
from pcsdash.web.resources.columns import Column, Row
from pcsdash.web.templatetags.problems import tone_of, url_of
from pcsdash.web.templatetags.ui import ago, status, tone_icon


def row_html(row: Row, columns: Sequence[Column], is_checked: bool) -> SafeString:
    it = row.resource
    cluster = getattr(it, "cluster_name", "")
    parent = (
        f'<a class="text-secondary" href="{url_for("resource", it.cluster_id or 0)}">{escape(cluster)}</a> / '
    )
    return SafeString(
        f'<tr id="resource-{it.pk}"><td class="pe-0"><input class="form-check-input m-0 align-middle" '
        f'type="checkbox" name="arn" value="{escape(it.arn)}" aria-label="Select {escape(row.full_name)}"'
        f"{' checked' if is_checked else ''}></td>"
        f'<td>{parent if cluster else ""}<a class="fw-medium" href="{url_for("resource", it.pk)}">'
        f"{escape(it.name)}</a></td><td>{status(it.status)}</td>"
        f'<td class="cell-trouble">{_trouble(row)}</td>'
        f"{''.join(_cell(row, column) for column in columns)}"
        f'<td class="text-end text-secondary">{ago(it.modified_at)}</td></tr>'
    )


def _trouble(row: Row) -> str:
    if not row.worst:
        return ""
    incident = row.worst[0]
    tone, words = tone_of(incident), escape(row.trouble)
    link = f'<a class="trouble tone-{tone}" href="{url_of(incident)}" title="{words}">'
    return f"{link}{tone_icon(tone)}{words}</a>"


def _cell(row: Row, column: Column) -> str:
    value = column.value(row)
    text = '<span class="text-secondary">not known</span>' if value is None else escape(str(value))
    if column.css == "lines":
        text = text.replace(", ", ",<br> ")
    if column.link:
        text = f'<a href="{escape(column.link(row))}">{text}</a>'
    title = f' title="{text}"' if value and column.css == "clipped" else ""
    return f'<td class="{column.css}"{title}>{text}</td>'
