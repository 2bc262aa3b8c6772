from functools import cached_property

from django.core.validators import RegexValidator
from django.db import models

from pcsdash.access.models import Account, User
from pcsdash.audit.log import Subject
from pcsdash.filters import bench

VERDICTS = [(verdict.value, verdict.value.capitalize()) for verdict in bench.Verdict]


class Script(models.Model):
    """A named CLI filter. The library belongs to no account: any cluster may use any script."""

    # The name becomes part of an S3 key and of a lifecycle action's name, which has 64 characters.
    name = models.CharField(
        max_length=36,
        unique=True,
        validators=[
            RegexValidator(
                r"\A[a-z0-9][a-z0-9_-]*\Z", "Use lower-case letters, digits, hyphens and underscores."
            )
        ],
    )
    description = models.CharField(max_length=200, blank=True)
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def subject(self) -> Subject:
        return Subject(name=self.name)

    @property
    def latest(self) -> "Version":
        return self.versions.latest("number")


class Version(models.Model):
    """A script's text at one time. It never changes."""

    script = models.ForeignKey(Script, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    source = models.TextField(blank=True)
    checksum = models.CharField(max_length=64)
    note = models.CharField(max_length=200, blank=True)
    # Why Slurm cannot load this version with any Lua version. Empty if it can.
    fault = models.TextField(blank=True)
    author = models.CharField(max_length=150)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["script_id", "-number"]
        constraints = [models.UniqueConstraint(fields=["script", "number"], name="one_version_per_number")]

    def __str__(self) -> str:
        return f"{self.script} v{self.number}"

    @property
    def content(self) -> bytes:
        return self.source.encode()


class Case(models.Model):
    """A submission, and the verdict that every version of the script should give it."""

    script = models.ForeignKey(Script, models.CASCADE, related_name="cases")
    name = models.CharField(max_length=100)
    command_line = models.TextField(max_length=10_000, blank=True)
    job_script = models.TextField(max_length=100_000, blank=True)
    environment = models.JSONField(default=dict, blank=True)
    node = models.JSONField(default=dict, blank=True)  # see `bench.node`
    slurm_version = models.CharField(max_length=8, default=bench.DEFAULT_SLURM)
    lua_version = models.CharField(max_length=8, blank=True)
    expected = models.CharField(max_length=16, choices=VERDICTS)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name

    @property
    def submission(self) -> bench.Submission:
        words = bench.split_command_line(self.command_line)
        return bench.Submission(
            words, self.job_script, self.environment, self.slurm_version, self.lua_version or None, self.node
        )


class CaseResult(models.Model):
    version = models.ForeignKey(Version, models.CASCADE, related_name="results")
    case = models.ForeignKey(Case, models.CASCADE, related_name="results")
    verdict = models.CharField(max_length=16, choices=VERDICTS)
    passed = models.BooleanField()
    report = models.JSONField()  # the bench's `Result`, field by field

    class Meta:
        constraints = [models.UniqueConstraint(fields=["version", "case"], name="one_result_per_case")]

    def __str__(self) -> str:
        return f"{self.case} on {self.version}"

    @cached_property
    def bench_result(self) -> bench.Result:
        report = self.report
        return bench.Result(
            verdict=bench.Verdict(self.verdict),
            slurm_version=report["slurm_version"],
            lua_version=report["lua_version"],
            messages=tuple(
                bench.Message(bench.Level(row["level"]), row["text"]) for row in report["messages"]
            ),
            components=tuple(report["components"]),
            changes=tuple(bench.Change(**row) for row in report["changes"]),
            raised=report["raised"],
        )


class Publication(models.Model):
    """A version and its installer, in an S3 bucket."""

    version = models.ForeignKey(Version, models.PROTECT, related_name="publications")
    account = models.ForeignKey(Account, models.CASCADE, related_name="+")
    bucket = models.CharField(max_length=63)
    folder = models.CharField(max_length=400)
    installer_checksum = models.CharField(max_length=64, db_index=True)
    published_by = models.CharField(max_length=150)
    published_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["-published_at"]
        constraints = [
            models.UniqueConstraint(
                fields=["account", "bucket", "folder", "installer_checksum"], name="one_publication"
            )
        ]

    def __str__(self) -> str:
        return f"{self.version} in s3://{self.bucket}"

    @property
    def script_key(self) -> str:
        return f"{self.folder}/cli_filter.lua"

    @property
    def installer_key(self) -> str:
        # The key includes the checksum, so a later release cannot overwrite an installer that groups use.
        return f"{self.folder}/install-{self.installer_checksum[:12]}.sh"

    @property
    def script_location(self) -> str:
        return f"s3://{self.bucket}/{self.script_key}"

    @property
    def installer_location(self) -> str:
        return f"s3://{self.bucket}/{self.installer_key}"
