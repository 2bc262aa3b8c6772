"""The forms of the CLI filter pages."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import QueryDict

from pcsdash.access.models import Account
from pcsdash.filters import bench
from pcsdash.filters.bench.submission import Node
from pcsdash.filters.models import VERDICTS, Case, Publication, Version
from pcsdash.filters.publishing import DEFAULT_PREFIX
from pcsdash.filters.text import LARGEST_SCRIPT, read_script
from pcsdash.refusals import Invalid
from pcsdash.web.forms.row_forms import RowForm, editable_data


def _code_box(rows: int, placeholder: str = "") -> forms.Textarea:
    attrs = {"class": "lua-box", "spellcheck": "false", "autocapitalize": "off", "wrap": "off"}
    return forms.Textarea({**attrs, "rows": rows, "placeholder": placeholder})


def _typed_text(text: str) -> str:
    """A browser sends every line break in a text box as CRLF."""
    return text.replace("\r\n", "\n")


def _ending_of(source: str) -> str:
    return "crlf" if "\r\n" in source else "lf"


class SourceForm(forms.Form):
    source = forms.CharField(label="Script", required=False, strip=False, widget=_code_box(24))
    upload = forms.FileField(
        label="Or upload a file", required=False, help_text="Up to 1 MB. It replaces the text above."
    )
    # Of the file that the box was filled from, if it was.
    line_ending = forms.ChoiceField(
        choices=[("lf", "LF"), ("crlf", "CRLF")], required=False, widget=forms.HiddenInput
    )

    def content(self, previous: Version | None = None) -> bytes:
        if upload := self.cleaned_data["upload"]:
            upload.seek(0)
            return bytes(upload.read(LARGEST_SCRIPT + 1))
        text = _typed_text(self.cleaned_data["source"])
        # Editing a script that was uploaded with CRLF should not change every line of it.
        ending = self.cleaned_data.get("line_ending") or _ending_of(previous.source if previous else "")
        return (text.replace("\n", "\r\n") if ending == "crlf" else text).encode()

    def keep_upload(self) -> None:
        """Put a refused form's file in the box, since a browser never sends the file again."""
        if not self.is_bound or not self.cleaned_data.get("upload"):
            return
        try:
            source, _ = read_script(self.content())
        except Invalid as refusal:
            cause = "" if str(refusal) in self.non_field_errors() else f"{refusal} "
            self.add_error("upload", f"{cause}The file was not kept, and the box above does not hold it.")
        else:
            data = editable_data(self)
            data["source"], data["line_ending"] = source, _ending_of(source)
            self.fields["source"].help_text = "This is the text of the file that you uploaded."


class ScriptForm(SourceForm):
    name = forms.CharField(max_length=36, help_text="Lower-case letters, digits, hyphens and underscores.")
    description = forms.CharField(max_length=200, required=False)
    field_order = ["name", "description"]


class VersionForm(SourceForm, RowForm):
    description = forms.CharField(max_length=200, required=False)
    note = forms.CharField(label="What changed", max_length=200, required=False)
    based_on = forms.IntegerField(required=False, widget=forms.HiddenInput)
    field_order = ["description"]
    unguarded = ("source", "upload", "note")  # `based_on` guards the text


class BenchForm(forms.Form):
    command_line = forms.CharField(
        required=False,
        initial="sbatch --time=90 --mem=4G job.sh",
        widget=_code_box(2),
        help_text="An sbatch, srun or salloc command.",
    )
    job_script = forms.CharField(
        required=False, strip=False, widget=_code_box(4, "#!/bin/bash\n#SBATCH --gres=gpu:1")
    )
    environment = forms.CharField(
        required=False,
        widget=_code_box(2, "USER=operator"),
        help_text="One NAME=value per line, for os.getenv.",
    )
    node = forms.CharField(
        required=False,
        widget=_code_box(3, 'files:\n  /etc/site/closed: null\ncommands:\n  id -gn: "physics\\n"'),
        help_text="What the script's files, commands and modules give, in YAML. null means absent.",
    )
    slurm_version = forms.ChoiceField(
        label="Slurm",
        choices=[(each, each) for each in reversed(bench.SLURM_VERSIONS)],
        initial=bench.DEFAULT_SLURM,
    )
    lua_version = forms.ChoiceField(
        label="Lua",
        required=False,
        choices=[("", "Not known"), *((each, each) for each in bench.LUA_VERSIONS)],
    )

    def clean_job_script(self) -> str:
        return _typed_text(self.cleaned_data["job_script"])

    def clean_environment(self) -> dict[str, str]:
        try:
            return bench.read_environment(_typed_text(self.cleaned_data["environment"]).split("\n"))
        except bench.SubmissionError as error:
            raise forms.ValidationError(str(error)) from error

    def clean_node(self) -> Node:
        try:
            return bench.read_node(self.cleaned_data["node"])
        except bench.SubmissionError as error:
            raise forms.ValidationError(str(error)) from error

    def case(self) -> Case:
        return Case(**self.cleaned_data)


class CaseForm(BenchForm):
    name = forms.CharField(max_length=100)
    expected = forms.ChoiceField(label="Expected verdict", choices=VERDICTS)
    field_order = ["name", "expected"]


class PublishForm(forms.Form):
    account = forms.ModelChoiceField(
        Account.objects.none(), empty_label=None, help_text="Its credentials are used to write to the bucket."
    )
    bucket = forms.CharField(help_text="Each node's role needs s3:GetObject on it.")
    key_prefix = forms.CharField(required=False, initial=DEFAULT_PREFIX)
    despite_cases = forms.BooleanField(label="Publish even though not every case passes", required=False)

    def __init__(self, data: QueryDict | None, accounts: QuerySet[Account], initial: dict[str, Any]) -> None:
        super().__init__(data, initial=initial)
        fields: dict[str, Any] = self.fields
        fields["account"].queryset = accounts


class PublicationField(forms.ModelChoiceField):  # type: ignore[type-arg]  # Generic only in the stubs.
    def label_from_instance(self, obj: Publication) -> str:
        caveat = " (fails its cases)" if getattr(obj, "fails_cases", False) else ""
        return f"{obj}{caveat}, by {obj.published_by} through {obj.account}"


class DeliveryForm(forms.Form):
    publication = PublicationField(
        Publication.objects.none(),
        label="Published version",
        empty_label="Choose one",
        help_text="A bucket of another account needs a policy that lets this cluster's nodes read it.",
    )
    upgrade_to = forms.ChoiceField(
        label="Also install for an upgrade to",
        required=False,
        help_text="Each Slurm version has its own folder. This adds the new version's.",
    )
    terminate_on_error = forms.BooleanField(
        label="Terminate a node that cannot install it",
        required=False,
        initial=True,
        help_text="Otherwise the node joins without the script, and srun fails on it while the filter is on.",
    )
    reason = forms.CharField(required=False)

    def __init__(
        self,
        data: QueryDict | None,
        publications: QuerySet[Publication],
        chosen: Publication | None,
        upgrades: Iterable[str],
    ) -> None:
        super().__init__(data, initial={"publication": chosen})
        fields: dict[str, Any] = self.fields
        fields["publication"].queryset = publications
        fields["upgrade_to"].choices = [
            ("", "No upgrade planned"),
            *((each, f"Slurm {each}") for each in upgrades),
        ]
