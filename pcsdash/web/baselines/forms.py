"""A baseline's name and selector. `PatchForm` takes its patch, and `baselines.library` validates both."""

from typing import Any

from django import forms

from pcsdash.access.models import Account, Role, User
from pcsdash.access.scope import may, scoped
from pcsdash.changes.drafts import MAX_REASON
from pcsdash.pcs.kinds import Kind
from pcsdash.web.forms.row_forms import RowForm


class BaselineForm(RowForm):
    prefix = "baseline"

    name = forms.CharField(
        label="Name", max_length=100, help_text="Such as “Accounting is on in production”."
    )
    description = forms.CharField(
        label="Why (optional)", required=False, max_length=MAX_REASON, widget=forms.Textarea({"rows": 2})
    )
    region = forms.CharField(label="Region", required=False, max_length=32, help_text="Such as us-east-1")
    tag = forms.CharField(label="Tag", required=False, max_length=400, help_text="key, or key=value")
    name_pattern = forms.CharField(
        label="Named", required=False, max_length=128, help_text="* matches any text, as in *-prod"
    )

    def __init__(self, user: User, kind: Kind, data: Any, initial: dict[str, Any]) -> None:
        super().__init__(data, initial=initial)
        self.also_guarded = {"Required values": initial.get("patch")}
        if kind is not Kind.CLUSTER:
            self.fields["tag"].help_text = f"key, or key=value, on the {kind.label} and not on its cluster"
        if kind is not Kind.CLUSTER or initial.get("cluster_tag"):
            self.fields["cluster_tag"] = forms.CharField(
                label="Cluster's tag", required=False, max_length=400, help_text="key, or key=value"
            )
        accounts = scoped(user, Account.objects.order_by("name"), Role.OPERATOR).values_list("pk", "name")
        everywhere = [("", "All accounts")] if may(user, Role.OPERATOR, [None]) else []
        self.fields["account"] = forms.ChoiceField(
            label="Account", required=not everywhere, choices=[*everywhere, *accounts]
        )
