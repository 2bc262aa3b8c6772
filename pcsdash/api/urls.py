from django.urls import path
from ninja import NinjaAPI

from pcsdash.api.errors import REFUSALS, no_such_route, refuse
from pcsdash.api.guard import TokenAuth
from pcsdash.api.parsing import BoundedParser, refuse_unknown_parameters

ROUTERS = (
    "resources",
    "changes",
    "upcoming",
    "editing",
    "accounts",
    "baselines",
    "checks",
    "images",
    "incidents",
    "problems",
    "alerts",
    "audit",
    "reports",
    "filters",
    "live",
    "capacity",
)

# ninja's documentation page loads scripts from another host, so `web.people.api_reference` replaces it.
api = NinjaAPI(title="pcsdash", version="1", auth=TokenAuth(), parser=BoundedParser(), docs_url=None)
for error_type in REFUSALS:
    api.add_exception_handler(error_type, refuse)  # type: ignore[arg-type]
refuse_unknown_parameters(api)
for name in ROUTERS:
    api.add_router("", f"pcsdash.api.{name}.router")

urlpatterns = [path("", no_such_route), path("", api.urls), path("<path:rest>", no_such_route)]
