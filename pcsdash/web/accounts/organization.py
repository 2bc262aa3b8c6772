"""Connecting many accounts: the role template, and discovery."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from pcsdash.access.models import Role
from pcsdash.aws import role_template
from pcsdash.aws.role_template import FEATURES, Options, TemplateFormat
from pcsdash.fleet.discovery import discoveries_for, remove_discovery, run_again, start_discovery
from pcsdash.fleet.models import Member
from pcsdash.web.downloads import attachment
from pcsdash.web.guard import UserRequest, needs
from pcsdash.web.refusals import shown

_FORMATS = {
    TemplateFormat.STACKSET.value: "CloudFormation StackSet, for an organization",
    TemplateFormat.CLOUDFORMATION.value: "CloudFormation, for one account",
    TemplateFormat.TERRAFORM.value: "Terraform, for one account",
}
# In the order in which accounts are listed.
_TONES: dict[str, str] = {
    Member.Result.REFUSED: "danger",
    Member.Result.HELD: "warning",
    Member.Result.ADDED: "success",
    Member.Result.EXTENDED: "success",
    Member.Result.PENDING: "info",
    Member.Result.REMOVED: "neutral",
    Member.Result.UNCHANGED: "neutral",
    Member.Result.EMPTY: "neutral",
}


def _optional(label: str, help_text: str = "") -> forms.CharField:
    return forms.CharField(label=label, required=False, help_text=help_text)


class TemplateForm(forms.Form):
    format = forms.TypedChoiceField(choices=_FORMATS, coerce=TemplateFormat, widget=forms.RadioSelect)
    role_name = forms.CharField()
    trust = _optional("Trusted principal", "The ARN of the role or user that pcsdash runs as.")
    external_id = _optional("External ID", "Optional.")
    writable = forms.BooleanField(
        label="Allow changes",
        required=False,
        help_text="Otherwise it only reads. A StackSet never allows changes in the management account.",
    )
    events = forms.BooleanField(
        label="Create the event queue", required=False, help_text="Outside changes then show in seconds."
    )
    features = forms.MultipleChoiceField(
        label="Optional features",
        required=False,
        choices={name: need.purpose for name, need in FEATURES.items()},
        widget=forms.CheckboxSelectMultiple,
    )
    bucket = _optional("S3 bucket", "For publishing filter scripts and reports.")
    organization_id = _optional("Organization ID", "Its accounts may forward events to the queue.")
    event_bus = _optional("Existing event bus", "Its ARN, if another stack has created the queue.")
    no_role = forms.BooleanField(
        label="Leave the role out", required=False, help_text="For an account's second region."
    )


class DiscoveryForm(forms.Form):
    role_name = forms.CharField(initial=Options.role_name)
    external_id = _optional("External ID", "If the role's trust policy asks for one.")
    unit = _optional("Organizational unit", "Its ID, as in ou-ab12-cd34ef56. Empty for every account.")
    management_account = _optional(
        "Management account ID", "Needed only if the server's own credentials cannot list the accounts."
    )
    profile = _optional("Profile", "Empty for the server's default credentials.")
    region = forms.CharField(
        label="Sign in through", initial="us-east-1", help_text="Change it for GovCloud."
    )
    daily = forms.BooleanField(
        label="Repeat every day", required=False, help_text="New accounts and regions are then added."
    )


@needs(Role.ADMIN)
def template_page(request: UserRequest) -> HttpResponse:
    form = TemplateForm(
        request.GET or {"format": TemplateFormat.STACKSET.value, "role_name": Options.role_name}
    )
    context: dict[str, object] = {"form": form}
    if form.is_valid():
        with shown(form):
            options = Options(**form.cleaned_data)
            text = role_template.write(options)
            if "download" in request.GET:
                return attachment(text, options.format.filename, "text/plain; charset=utf-8")
            context |= {"options": options, "text": text}
    return render(request, "accounts/template.html", context, status=422 if form.errors else 200)


@needs(Role.ADMIN, everywhere=True)
def discovery_page(request: UserRequest) -> HttpResponse:
    discoveries = discoveries_for(request.user)
    # A run replaces the one with the same role, so a blank form would drop its external ID and its schedule.
    latest = discoveries.prefetch_related(None).values(*DiscoveryForm.base_fields).first()
    form = DiscoveryForm(request.POST if request.method == "POST" else None, initial=latest)
    if form.is_valid():
        with shown(form):
            start_discovery(actor=request.user, **form.cleaned_data)
            return redirect("account-discover")
    runs, order = [], list(_TONES)
    for discovery in discoveries:
        members = sorted(discovery.members.all(), key=lambda member: order.index(member.outcome))
        tried = sum(member.outcome != Member.Result.PENDING for member in members)
        runs.append((discovery, tried, [(member, _TONES[member.outcome]) for member in members]))
    context = {"form": form, "runs": runs, "is_running": any(not run[0].ended_at for run in runs)}
    return render(request, "accounts/discover.html", context, status=422 if form.errors else 200)


@needs(Role.ADMIN, everywhere=True)
@require_POST
def discovery_action(request: UserRequest, discovery_id: int) -> HttpResponse:
    discovery = get_object_or_404(discoveries_for(request.user), pk=discovery_id)
    if "remove" in request.POST:
        remove_discovery(discovery, actor=request.user)
        messages.success(request, "Removed the discovery. The accounts that it added stay.")
    else:
        run_again(discovery, actor=request.user)
    return redirect("account-discover")


urlpatterns = [
    path("aws-accounts/template/", template_page, name="account-template"),
    path("aws-accounts/discover/", discovery_page, name="account-discover"),
    path("aws-accounts/discover/<int:discovery_id>/", discovery_action, name="discovery-action"),
]
