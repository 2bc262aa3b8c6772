"""The CLI filter library, its bench, and delivery to nodes."""

from datetime import datetime
from typing import Any

from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema, Status
from pydantic import StrictBool

from pcsdash.access.models import Account, Role
from pcsdash.access.scope import scoped
from pcsdash.api import listing
from pcsdash.api.guard import ApiRequest, needs
from pcsdash.api.schemas import Body, ChangeOut
from pcsdash.filters import bench, cases, delivery, library, publishing
from pcsdash.filters.models import Case, Script, Version
from pcsdash.filters.results import checks_of, latest_versions, with_case_counts
from pcsdash.filters.text import read_script

router = Router(tags=["filters"])


class Source(Body):
    source: str = Field(description="The Lua script")

    @property
    def content(self) -> bytes:
        return self.source.encode()


class NewScript(Source):
    name: str
    description: str = ""


class NewVersion(Source):
    note: str = ""
    based_on: int | None = Field(None, description="The version that you edited. 409 if a newer one exists.")


class Submission(Body):
    command_line: str = ""
    job_script: str = ""
    environment: dict[str, str] = {}
    node: dict[str, dict[str, str | None]] = Field(
        {}, description="What the node's `files`, `commands` and `modules` give, by name. Null is absent."
    )
    slurm_version: str = bench.DEFAULT_SLURM
    lua_version: str = ""


class Trial(Submission, Source):
    pass


class NewCase(Submission):
    name: str
    expected: bench.Verdict


class Publish(Body):
    account: str = Field(description="The account's name")
    bucket: str
    key_prefix: str = publishing.DEFAULT_PREFIX
    despite_cases: StrictBool = Field(False, description="Publish even if some test cases fail")


class Deliver(Body):
    cluster: str = Field("", description="The cluster's ARN")
    clusters: list[str] = Field([], description="The ARNs of several clusters, to deliver to in one rollout")
    publication: int = Field(description="The publication's ID")
    reason: str = ""
    terminate_on_error: StrictBool = Field(True, description="False keeps a node that cannot install it")
    upgrade_to: str = Field("", description="A Slurm version, to add that version's path")


class VersionName(Schema):
    name: str = Field(alias="script.name")
    number: int
    checksum: str


class VersionSummary(VersionName):
    description: str = Field(alias="script.description")
    note: str
    fault: str
    author: str
    created_at: datetime
    case_count: int
    passed: int
    failed: int


class CaseOut(Schema):
    id: int
    name: str
    command_line: str
    job_script: str
    environment: dict[str, str]
    node: dict[str, dict[str, str | None]]
    slurm_version: str
    lua_version: str
    expected: bench.Verdict


class CheckOut(Schema):
    case: CaseOut
    passed: bool
    result: dict[str, Any] | None

    @staticmethod
    def resolve_result(check: Any) -> Any:
        return check.result and check.result.bench_result.as_json()


class VersionOut(VersionSummary):
    source: str
    checks: list[CheckOut]

    @staticmethod
    def resolve_checks(version: Version) -> Any:
        return checks_of(version)


class SavedOut(Schema):
    version: VersionOut
    notes: list[str]


class PublicationOut(Schema):
    id: int
    version: VersionName
    account: str = Field(alias="account.name")
    script_location: str
    installer_location: str
    installer_checksum: str
    published_by: str
    published_at: datetime


class DeliveryOut(Schema):
    arn: str = Field(alias="group.arn")
    name: str = Field(alias="group.name")
    action_name: str
    version: VersionName | None
    paths: list[str]
    reaches_path_in_force: bool
    missing_paths: list[str] = Field(description="Paths that a node with another Slurm version would need")


class ClusterFilterOut(Schema):
    path: str
    install_paths: list[str] = Field(description="Where the script must be, for each version of slurmd")
    node_groups: list[DeliveryOut]


def _counted(version: Version) -> Version:
    return with_case_counts(Version.objects.filter(pk=version.pk)).get()


def _saved(saved: library.Saved) -> Any:
    return Status(201, {"version": _counted(saved.version), "notes": saved.notes})


def _script(name: str) -> Script:
    return library.find_version(name).script


@router.post("filter-bench", response=dict[str, Any])
@needs(Role.OPERATOR)
def try_filter(request: ApiRequest, body: Trial) -> Any:
    """Run a CLI filter script on a job submission, and store nothing.

    The answer is the same as that of `pcsdash filter test --json`.
    """
    read_script(body.content)
    return cases.try_script(body.content, Case(**body.model_dump(exclude={"source"}))).as_json()


@router.get("filters", response=listing.Listing[VersionSummary], openapi_extra=listing.parameters())
@needs(Role.VIEWER)
def list_filters(request: ApiRequest) -> Any:
    """List the CLI filter scripts, each at its latest version."""
    return listing.page(request, latest_versions(), ["name"])


@router.post("filters", response={201: SavedOut})
@needs(Role.OPERATOR)
def create_filter(request: ApiRequest, body: NewScript) -> Any:
    """Add a script to the library."""
    return _saved(library.create_script(request.user, body.name, body.content, description=body.description))


@router.get("filters/{name}", response=VersionOut)
@needs(Role.VIEWER)
def get_filter(request: ApiRequest, name: str) -> Version:
    """Show a script's latest version, with the results of its cases."""
    return _counted(library.find_version(name))


@router.delete("filters/{name}", response={204: None})
@needs(Role.OPERATOR)
def delete_filter(request: ApiRequest, name: str) -> Any:
    """Delete a script.

    The answer is 409 if it has been published.
    """
    library.delete_script(request.user, _script(name))
    return Status(204, None)


@router.get(
    "filters/{name}/versions", response=listing.Listing[VersionSummary], openapi_extra=listing.parameters()
)
@needs(Role.VIEWER)
def list_filter_versions(request: ApiRequest, name: str) -> Any:
    """List a script's versions, newest first."""
    return listing.page(request, with_case_counts(_script(name).versions.all()), ["-number"])


@router.post("filters/{name}/versions", response={201: SavedOut})
@needs(Role.OPERATOR)
def save_filter_version(request: ApiRequest, name: str, body: NewVersion) -> Any:
    """Add a version, and run the saved cases on it.

    If the text is unchanged, the answer has the latest version.
    """
    saved = library.save_version(
        request.user, _script(name), body.content, note=body.note, based_on=body.based_on
    )
    return _saved(saved)


@router.get("filters/{name}/versions/{int:number}", response=VersionOut)
@needs(Role.VIEWER)
def get_filter_version(request: ApiRequest, name: str, number: int) -> Version:
    """Show a version, with the results of its cases."""
    return _counted(library.find_version(name, number))


@router.post("filters/{name}/versions/{int:number}/publish", response={201: PublicationOut})
@needs(Role.OPERATOR)
def publish_filter_version(request: ApiRequest, name: str, number: int, body: Publish) -> Any:
    """Publish a version and its installer to an S3 bucket."""
    account = get_object_or_404(scoped(request.user, Account.objects.all()), name=body.account)
    version = library.find_version(name, number)
    return Status(
        201, publishing.publish(request.user, version, account, **body.model_dump(exclude={"account"}))
    )


@router.post("filters/{name}/cases", response={201: CaseOut})
@needs(Role.OPERATOR)
def add_filter_case(request: ApiRequest, name: str, body: NewCase) -> Any:
    """Add a test case to a script."""
    case = Case(script=_script(name), **body.model_dump())
    cases.add_case(request.user, case)
    return Status(201, case)


@router.delete("filters/{name}/cases/{int:case_id}", response={204: None})
@needs(Role.OPERATOR)
def remove_filter_case(request: ApiRequest, name: str, case_id: int) -> Any:
    """Remove a test case."""
    cases.remove_case(request.user, get_object_or_404(_script(name).cases, pk=case_id))
    return Status(204, None)


@router.get(
    "filter-publications", response=listing.Listing[PublicationOut], openapi_extra=listing.parameters()
)
@needs(Role.VIEWER)
def list_filter_publications(request: ApiRequest) -> Any:
    """List the published versions, newest first."""
    return listing.page(request, publishing.publications(request.user), ["-id"])


@router.get("filter-deliveries", response=ClusterFilterOut)
@needs(Role.VIEWER)
def get_filter_deliveries(request: ApiRequest, cluster: str) -> Any:
    """Show which script each of a cluster's node groups is set to install.

    `cluster` is the cluster's ARN. `path` is the script path that the cluster uses.
    """
    [resource] = delivery.find_clusters(request.user, [cluster])
    return {
        "path": delivery.path_in_force(resource),
        "install_paths": delivery.files_needed(resource),
        "node_groups": delivery.deliveries(resource),
    }


@router.post("filter-deliveries", response={201: ChangeOut})
@needs(Role.OPERATOR)
def plan_filter_delivery(request: ApiRequest, body: Deliver) -> Any:
    """Plan the delivery of a published script to the node groups of one cluster or many.

    The change adds a lifecycle action to each node group. Applying it replaces their nodes.
    """
    publication = get_object_or_404(publishing.publications(request.user), pk=body.publication)
    choices = body.model_dump(exclude={"cluster", "clusters", "publication"})
    clusters = delivery.find_clusters(request.user, [*filter(None, [body.cluster]), *body.clusters])
    return Status(201, delivery.plan_delivery(request.user, clusters, publication, **choices))
