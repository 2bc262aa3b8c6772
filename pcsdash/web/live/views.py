"""The checklists' pages, and how the live panels of other pages (`templatetags.live`) ask for newer data."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from pcsdash.access.models import Role, User
from pcsdash.access.scope import require, scoped
from pcsdash.changes.models import Change
from pcsdash.fleet.models import Resource
from pcsdash.live import checklists, jobs, panels, progress, readers
from pcsdash.live.log_delivery import aws_command
from pcsdash.live.models import Checklist, Procedure, Topic
from pcsdash.pcs.kinds import Kind
from pcsdash.web import refusals
from pcsdash.web.guard import UserRequest, needs
from pcsdash.web.resources.images import parameter_field


class StartForm(forms.Form):
    reason = forms.CharField(max_length=500, help_text="Each of the checklist's changes carries it.")
    acknowledge = forms.BooleanField(label="I understand that running jobs die")

    def __init__(self, data: Any, cluster: Resource, procedure: Procedure) -> None:
        super().__init__(data)
        self.groups = progress.groups_of(cluster) if procedure == Procedure.UPGRADE else []
        self.versions = checklists.upgrade_choices(cluster) if procedure == Procedure.UPGRADE else []
        if procedure == Procedure.UPGRADE:
            choices = [(each, each) for each in self.versions]
            self.fields["version"] = forms.ChoiceField(label="New Slurm version", choices=choices)
            self.fields["parameter"] = parameter_field("SSM parameter for the groups left empty (optional)")
        for group in self.groups:
            self.fields[f"ami-{group.aws_id}"] = forms.CharField(
                label=f"New AMI for {group.name}",
                required=False,
                widget=forms.TextInput({"list": "picker-images"}),
                help_text=f"Left empty, it keeps {group.spec.get('amiId') or 'the AMI of its template'}.",
            )

    def ami_fields(self) -> list[forms.BoundField]:
        return [self[f"ami-{group.aws_id}"] for group in self.groups]

    def amis(self) -> dict[str, str]:
        typed = {group.aws_id: self.cleaned_data[f"ami-{group.aws_id}"] for group in self.groups}
        return {group_id: ami for group_id, ami in typed.items() if ami}


@needs(Role.OPERATOR)
def start(request: UserRequest, pk: int, procedure: Procedure) -> HttpResponse:
    cluster = get_object_or_404(
        scoped(request.user, Resource.objects.live().filter(kind=Kind.CLUSTER)), pk=pk
    )
    require(request.user, Role.OPERATOR, [cluster.account_id])
    form = StartForm(request.POST if request.method == "POST" else None, cluster, procedure)
    if form.is_valid():
        given = form.cleaned_data
        with refusals.shown(form):
            checklist = checklists.start(
                request.user,
                cluster,
                procedure,
                given["reason"],
                acknowledge=given["acknowledge"],
                version=given.get("version", ""),
                amis=form.amis(),
                parameter=given.get("parameter", ""),
            )
            return redirect("checklist", checklist.pk)
    context = {
        "cluster": cluster,
        "procedure": procedure,
        "form": form,
        "upgrades": [(each, checklists.upgrade_warnings(cluster, each)) for each in form.versions],
        "jobs": jobs.jobs_on([cluster], ask=True)[0],
        "jobs_die": checklists.JOBS_DIE,
    }
    return render(request, "live/start.html", context, status=422 if form.is_bound else 200)


@needs(Role.VIEWER)
def checklist_page(request: UserRequest, pk: int) -> HttpResponse:
    checklist = _find(request.user, pk)
    cluster, groups = checklist.cluster, progress.groups_of(checklist.cluster)
    witness = progress.witness(checklist)
    secret = {"secret-id": readers.secret_of(cluster).get("secretArn", "")}
    pending = witness.data.get("pending") if witness and witness.topic == Topic.SECRET else None
    unstick = secret | {"version-stage": "AWSPENDING", "remove-from-version-id": pending or ""}
    context = {
        "checklist": checklist,
        "warnings": [*checklists.warnings_ahead(checklist), *checklist.ami_warnings_ahead],
        "cluster": cluster,
        "jobs_die": checklists.JOBS_DIE,
        "jobs": jobs.jobs_on([cluster], ask=True)[0] if checklist.stage == "stop" else None,
        "groups": [
            (group, checklist.sizes.get(group.aws_id), checklist.amis.get(group.aws_id)) for group in groups
        ],
        "at_zero": progress.left_at_zero(checklist, groups),
        "restored_at": checklist.ended_at if checklist.restore or checklist.performed_at else None,
        "counts": [count for count in panels.group_counts(cluster) if count.present],
        "witness": witness and panels.PanelState.of(witness),
        "secret_version": witness and witness.data.get("current"),
        "is_busy": checklist.change_under_way is not None,
        "rotate_command": aws_command(cluster, "secretsmanager rotate-secret", secret),
        "unstick_command": pending
        and aws_command(cluster, "secretsmanager update-secret-version-stage", unstick),
    }
    return render(request, "live/checklist.html", context)


@needs(Role.OPERATOR)
@require_POST
def act(
    request: UserRequest, pk: int, action: Callable[[User, Checklist], Change | Checklist]
) -> HttpResponse:
    checklist = _find(request.user, pk)
    with refusals.shown(request):
        if isinstance(result := action(request.user, checklist), Change):
            return redirect("change", result.pk)
    return redirect("checklist", pk)


@needs(Role.VIEWER)
@require_POST
def ask(request: UserRequest, pk: int) -> HttpResponse:
    """Request fresh data. This is a separate request, so that showing the page never waits for a write."""
    resource = get_object_or_404(scoped(request.user, Resource.objects.all()), pk=pk)
    panels.ask_about(resource, request.GET.getlist("topic") or Topic.values)
    return HttpResponse(status=204)


@needs(Role.VIEWER)
@require_POST
def ask_jobs(request: UserRequest, pk: int) -> HttpResponse:
    jobs.jobs_at_risk(get_object_or_404(scoped(request.user, Change.objects.all()), pk=pk), ask=True)
    return HttpResponse(status=204)


def _find(user: User, pk: int) -> Checklist:
    rows = Checklist.objects.select_related("cluster__account", "started_by", "stop", "upgrade", "restore")
    return get_object_or_404(scoped(user, rows), pk=pk)


_ACTIONS = {
    "stop": checklists.plan_stop,
    "upgrade": checklists.plan_upgrade,
    "restore": checklists.plan_restore,
    "confirm": checklists.confirm,
    "close": checklists.close,
}

urlpatterns = [
    *(
        path(
            f"clusters/<int:pk>/checklists/{each}/", start, {"procedure": each}, name=f"checklist-new-{each}"
        )
        for each in Procedure
    ),
    path("resources/<int:pk>/live/", ask, name="live-ask"),
    path("changes/<int:pk>/jobs/", ask_jobs, name="live-ask-jobs"),
    path("checklists/<int:pk>/", checklist_page, name="checklist"),
    *(
        path(f"checklists/<int:pk>/{name}/", act, {"action": action}, name=f"checklist-{name}")
        for name, action in _ACTIONS.items()
    ),
]
