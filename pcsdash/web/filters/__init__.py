"""The CLI filter workbench: the library, the bench, publishing, delivery and the switch."""

from django.urls import path

from pcsdash.web.filters import delivery, library, trials

urlpatterns = [
    path("filters/", library.script_list, name="filter-list"),
    path("filters/new/", library.new, name="filter-new"),
    path("filters/starters/", library.add_starter, name="filter-starter"),
    path("filters/bench/", trials.bench, name="filter-bench"),
    path("filters/clusters/", delivery.deliver_to_many, name="filter-deliver-many"),
    path("filters/clusters/<int:pk>/", delivery.deliver, name="filter-deliver"),
    path("filters/scripts/<slug:name>/", library.detail, name="filter-detail"),
    path("filters/scripts/<slug:name>/edit/", library.edit, name="filter-edit"),
    path("filters/scripts/<slug:name>/delete/", library.delete, name="filter-delete"),
    path("filters/scripts/<slug:name>/cases/", trials.add_case, name="filter-case-add"),
    path("filters/scripts/<slug:name>/cases/<int:pk>/remove/", trials.remove_case, name="filter-case-remove"),
    path("filters/scripts/<slug:name>/<int:number>/", library.detail, name="filter-version"),
    path("filters/scripts/<slug:name>/<int:number>/cli_filter.lua", library.download, name="filter-download"),
    path(
        "filters/scripts/<slug:name>/<int:number>/install.sh",
        library.download_installer,
        name="filter-installer",
    ),
    path("filters/scripts/<slug:name>/<int:number>/run/", trials.run_remaining, name="filter-run"),
    path("filters/scripts/<slug:name>/<int:number>/publish/", delivery.publish, name="filter-publish"),
    path("resources/<int:pk>/cli-filter-switch/", delivery.switch_filter, name="filter-switch"),
]
