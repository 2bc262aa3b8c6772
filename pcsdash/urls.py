"""Each of these modules of `web` lists its own URLs, in full."""

from django.urls import include, path

PAGE_FAMILIES = (
    "accounts.views",
    "alerts",
    "audit.history",
    "audit.views",
    "baselines.views",
    "changes.actions",
    "changes.upcoming",
    "changes.views",
    "editing",
    "filters",
    "live.capacity",
    "live.views",
    "monitoring.metrics",
    "overview",
    "people.api_reference",
    "people.sign_in",
    "people.views",
    "problems.incidents",
    "problems.views",
    "reports",
    "resources.compare",
    "resources.images",
    "resources.lists",
    "resources.versions",
    "resources.views",
    "search",
    "shell",
)

urlpatterns = [
    path("api/v1/", include("pcsdash.api.urls")),
    *(path("", include(f"pcsdash.web.{family}")) for family in PAGE_FAMILIES),
]
handler500 = "pcsdash.web.failures.server_error"
