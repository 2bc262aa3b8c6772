"""The results of running a script's saved test cases on one of its versions."""

import time
from dataclasses import asdict, dataclass

from django.db.models import Count, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.db.transaction import atomic

from pcsdash.filters import bench
from pcsdash.filters.models import Case, CaseResult, Version
from pcsdash.text import storable

# The time limit for one batch. A user is waiting, and a script that loops takes two seconds per case.
TIMEOUT_SECONDS = 15


@dataclass(frozen=True)
class Check:
    case: Case
    result: CaseResult | None  # None if the case has not run on this version.

    @property
    def passed(self) -> bool:
        return self.result is not None and self.result.passed


def checks_of(version: Version) -> list[Check]:
    results = {result.case_id: result for result in version.results.all()}
    return [Check(case, results.get(case.pk)) for case in version.script.cases.all()]


def with_case_counts(versions: QuerySet[Version]) -> QuerySet[Version]:
    """For lists: each version with `passed`, `failed` and `case_count`, and without its text."""
    cases = (
        Case.objects.filter(script=OuterRef("script")).order_by().values("script").annotate(count=Count("pk"))
    )
    counted: QuerySet[Version] = (
        versions.select_related("script")
        .defer("source")
        .annotate(
            passed=Count("results", filter=Q(results__passed=True)),
            failed=Count("results", filter=Q(results__passed=False)),
            case_count=Coalesce(Subquery(cases.values("count")), 0),
        )
    )
    return counted.order_by("script_id", "-number")


def latest_versions() -> QuerySet[Version]:
    """Each script's latest version, with its case counts, and with the script's `name` for ordering."""
    newest = Version.objects.filter(script=OuterRef("script")).values("number")[:1]
    latest: QuerySet[Version] = Version.objects.filter(number=Subquery(newest)).annotate(
        name=F("script__name")
    )
    return with_case_counts(latest)


def run_cases(version: Version) -> None:
    """Run the cases that have no result yet. If time runs out, the rest are left for the next call."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    for case in version.script.cases.exclude(results__version=version):
        try:
            result = bench.run(version.content, case.submission)
        except bench.SubmissionError as error:
            # The case was saved against a version that failed before Slurm could read its options.
            warning = bench.Message(bench.Level.WARNING, str(error))
            result = bench.Result(bench.Verdict.UNKNOWN, case.slurm_version, case.lua_version, (warning,))
        store_result(version, case, result)
        if time.monotonic() > deadline:
            return


def store_result(version: Version, case: Case, result: bench.Result) -> None:
    # Otherwise a script that crashes on every job would pass each case that expects "accepted".
    passed = result.verdict == case.expected and not result.raised
    with atomic():
        if Case.objects.select_for_update().filter(pk=case.pk):  # It may have been removed during the run.
            report = {"verdict": result.verdict.value, "passed": passed, "report": storable(asdict(result))}
            CaseResult.objects.update_or_create(version=version, case=case, defaults=report)
