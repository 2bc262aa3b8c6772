"""The data of the CLI filter panel and of a change's job submit scripts, which views then need not load."""

from typing import Any

from django import template

from pcsdash.changes.models import Step
from pcsdash.filters import delivery
from pcsdash.filters.plugin_scripts import ScriptChange, script_changes
from pcsdash.fleet.models import Resource
from pcsdash.pcs.facts import filter_is_on, version_of
from pcsdash.pcs.fields import JOB_SUBMIT_PLUGINS
from pcsdash.pcs.paths import dig
from pcsdash.slurm.versions import filter_path
from pcsdash.web.filters.library import DIFF_CLASSES

register = template.Library()


@register.simple_tag
def filter_state(cluster: Resource) -> dict[str, Any]:
    path, deliveries = delivery.path_in_force(cluster), delivery.deliveries(cluster)
    return {
        "supported": delivery.supports_filter(cluster),
        "is_on": filter_is_on(cluster.spec),
        "path": path,
        "path_is_moved": path != filter_path(version_of(cluster.spec)),
        "files": delivery.files_needed(cluster),
        "deliveries": deliveries,
        "uncovered": [each.group.name for each in deliveries if not each.reaches_path_in_force],
        "job_submit_plugins": dig(cluster.spec, JOB_SUBMIT_PLUGINS) or [],
    }


@register.simple_tag
def plugin_scripts(steps: list[Step]) -> list[tuple[ScriptChange, list[tuple[str, str]]]]:
    return [
        (script, [(DIFF_CLASSES.get(line[:1], ""), line) for line in script.diff or ()])
        for script in script_changes(steps)
    ]
