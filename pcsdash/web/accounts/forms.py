"""The form that adds or changes an account. `fleet.accounts` validates it."""

from typing import Any

from django import forms

from pcsdash.access.models import Account
from pcsdash.aws.credentials import Login
from pcsdash.fleet.accounts import checked_regions
from pcsdash.pcs.regions import REGIONS
from pcsdash.prose import listed
from pcsdash.refusals import Invalid
from pcsdash.web.forms.row_forms import RowForm, editable_data

_METHODS = {
    "default": "The server's default credentials: its role, environment or default profile",
    "profile": "A named profile in the server's AWS configuration",
    "role": "A role to assume",
}
_SWITCHES = ("writable", "require_approval", "slurm_view")


class AccountForm(RowForm):
    name = forms.CharField(max_length=64, help_text="A short name, such as research-prod.")
    method = forms.ChoiceField(
        label="Credentials", choices=_METHODS, widget=forms.RadioSelect, initial="default"
    )
    role_arn = forms.CharField(label="Role ARN", required=False, max_length=2048)
    external_id = forms.CharField(
        label="External ID",
        required=False,
        max_length=1224,
        help_text="If the role's trust policy asks for one.",
    )
    profile = forms.CharField(
        required=False, max_length=128, help_text="Optional with a role: the profile that assumes it."
    )
    regions = forms.MultipleChoiceField(
        required=False,
        choices=[(name, name) for name in sorted(REGIONS)],
        widget=forms.CheckboxSelectMultiple,
    )
    other_regions = forms.CharField(
        required=False, max_length=1000, help_text="Any that are not listed, with spaces between them."
    )
    writable = forms.BooleanField(
        label="Allow changes",
        required=False,
        help_text="Otherwise changes can only be previewed and exported.",
    )
    require_approval = forms.BooleanField(label="Require a second person's approval", required=False)
    slurm_view = forms.BooleanField(
        label="Show jobs and nodes",
        required=False,
        help_text="pcsdash reads each cluster's JWT key to call its Slurm REST API.",
    )

    def add_regions(self, regions: list[str]) -> None:
        editable_data(self).setlist("regions", [*self["regions"].data, *regions])

    def confirm_removals(self, account: Account) -> None:
        """Refuse to remove a region that has resources, until a box that names it is checked."""
        losing = account.resources.exclude(region__in=checked_regions(self.chosen_regions))
        regions = sorted(set(losing.values_list("region", flat=True)))
        if not regions or self.data.get("remove_regions") == " ".join(regions):
            return
        self.fields["remove_regions"] = forms.BooleanField(
            label=f"Remove {listed(regions)}",
            required=False,
            widget=forms.CheckboxInput({"value": " ".join(regions), "data-not-kept": True}),
        )
        editable_data(self).setlist("remove_regions", [])
        raise Invalid(
            f"If you remove {listed(regions)}, pcsdash stops watching the resources there, and deletes their "
            "past states and problems. Nothing changes in AWS. To go ahead, check the box below the regions."
        )

    @staticmethod
    def values_of(account: Account) -> dict[str, Any]:
        regions = list(account.locations.values_list("region", flat=True))
        return {
            **{
                name: getattr(account, name)
                for name in ("name", "role_arn", "external_id", "profile", *_SWITCHES)
            },
            "method": "role" if account.role_arn else "profile" if account.profile else "default",
            "regions": regions,
            "other_regions": " ".join(region for region in regions if region not in REGIONS),
        }

    def clean(self) -> None:
        needed = {"profile": "profile", "role": "role_arn"}.get(self.cleaned_data.get("method", ""))
        if needed and self.cleaned_data.get(needed) == "":
            self.add_error(needed, "This field is required.")

    @property
    def chosen_regions(self) -> list[str]:
        return [*self.cleaned_data["regions"], *self.cleaned_data["other_regions"].replace(",", " ").split()]

    @property
    def credentials(self) -> dict[str, str]:
        """Fields that the chosen method hides are empty, whatever was typed in them."""
        used = {"default": (), "profile": ("profile",), "role": ("profile", "role_arn", "external_id")}
        shown = used[self.cleaned_data["method"]]
        return {name: self.cleaned_data[name] if name in shown else "" for name in used["role"]}

    @property
    def options(self) -> dict[str, Any]:
        return self.credentials | {name: self.cleaned_data[name] for name in ("name", *_SWITCHES)}

    def login(self, account: Account | None) -> Login:
        """The login to test. The user may not have chosen a region yet."""
        in_govcloud = self.credentials["role_arn"].startswith("arn:aws-us-gov:")
        usual = account.home_region if account else "us-gov-west-1" if in_govcloud else "us-east-1"
        region = checked_regions(self.chosen_regions or [usual])[0]
        return Login(region, account.id if account else "", **self.credentials)
