"""The data of a cluster's CLI filter panel, which the cluster's view then does not have to load."""

from typing import Any

from django import template

from pcsdash.filters import delivery
from pcsdash.fleet.models import Resource
from pcsdash.pcs.facts import filter_is_on, version_of
from pcsdash.pcs.fields import JOB_SUBMIT_PLUGINS
from pcsdash.pcs.paths import dig
from pcsdash.slurm.versions import filter_path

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
