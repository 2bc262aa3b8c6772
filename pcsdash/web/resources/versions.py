"""The fleet by Slurm version."""

from django.http import HttpResponseBase
from django.shortcuts import render
from django.urls import path

from pcsdash.access.models import Role
from pcsdash.fleet.findings.versions import versions_in_use
from pcsdash.slurm.versions import Support
from pcsdash.web.coverage import coverage_of
from pcsdash.web.downloads import csv_export, wants_csv
from pcsdash.web.guard import UserRequest, needs

_BADGES = {
    Support.SUPPORTED: ("Supported", "success"),
    Support.ENDING: ("Ends within 6 months", "info"),
    Support.GRACE: ("Past end of life", "warning"),
    Support.EXPIRED: ("Grace period over", "danger"),
    Support.UNKNOWN: ("Dates unknown", "neutral"),
}


@needs(Role.VIEWER)
def version_list(request: UserRequest) -> HttpResponseBase:
    rows = [(row, *_BADGES[row.support]) for row in versions_in_use(request.user)]
    if wants_csv(request):
        header = ["Version", "Support", "Clusters", "End of life", "Grace ends", "Upgrades to"]
        cells = (
            [row.version, label, row.clusters, row.end_of_life, row.grace_ends, " ".join(row.upgrades_to)]
            for row, label, _ in rows
        )
        return csv_export(request, "the Slurm versions", "slurm-versions.csv", header, cells)
    return render(request, "resources/versions.html", {"rows": rows, "coverage": coverage_of(request.user)})


urlpatterns = [path("versions/", version_list, name="version-list")]
