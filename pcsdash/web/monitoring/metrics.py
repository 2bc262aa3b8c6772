"""/metrics, for Prometheus. It is read from the database, so every web process gives the same answer."""

from collections.abc import Iterator

from django.conf import settings
from django.db.models import Case, Count, Value, When
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from pcsdash.access.callers import log_refusal
from pcsdash.alerts.models import Destination
from pcsdash.celery import QUEUES
from pcsdash.fleet.health import silent_queues, store_call_counts
from pcsdash.fleet.models import CallCount, Location, Problem, Resource
from pcsdash.web.guard import public
from pcsdash.web.live.metrics import capacity_metrics


class Fleet(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from (_resources(), _problems(), _sync_age(), *_calls(), _workers(), _alert_failures())
        yield from capacity_metrics()


@public
@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        return _text("Metrics are off. Set PCSDASH_METRICS_TOKEN to turn them on.", 404)
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not constant_time_compare(token.strip(), settings.METRICS_TOKEN):
        log_refusal(request, "The metrics token is missing or wrong.")
        refusal = _text("Send the metrics token, as `Authorization: Bearer TOKEN`.", 401)
        refusal["WWW-Authenticate"] = "Bearer"
        return refusal
    store_call_counts()  # the AWS calls that this process made for previews and pickers
    return HttpResponse(generate_latest(Fleet()), content_type=CONTENT_TYPE_PLAIN_0_0_4)


def _text(words: str, status: int) -> HttpResponse:
    return HttpResponse(f"{words}\n", status=status, content_type="text/plain")


def _resources() -> Metric:
    labels = ["account", "region", "kind", "status"]
    metric = GaugeMetricFamily("pcsdash_resources", "Clusters, node groups and queues.", labels=labels)
    for *values, count in Resource.objects.live().values_list(*labels).annotate(n=Count("*")):
        metric.add_metric(values, count)
    return metric


def _problems() -> Metric:
    labels = ["account", "severity", "muted"]
    metric = GaugeMetricFamily("pcsdash_open_problems", "Problems that have not cleared.", labels=labels)
    is_muted = Case(When(muted_until__gt=timezone.now(), then=Value("true")), default=Value("false"))
    rows = Problem.objects.open().annotate(muted=is_muted).values_list(*labels).annotate(n=Count("*"))
    counts = {(account or "", severity, muted): count for account, severity, muted, count in rows}
    # Zeroes are included, so that an alerting rule can distinguish "none" from "not scraped".
    for account in sorted({"", *Location.objects.values_list("account", flat=True)}):
        for severity in Problem.Severity.values:
            for muted in ("false", "true"):
                metric.add_metric([account, severity, muted], counts.get((account, severity, muted), 0))
    return metric


def _sync_age() -> Metric:
    words = "Time since the start of the last sync that read everything. +Inf if none has."
    metric = GaugeMetricFamily("pcsdash_sync_age_seconds", words, labels=["account", "region"])
    for account, region, synced_at in Location.objects.values_list("account", "region", "synced_at"):
        age = (timezone.now() - synced_at).total_seconds() if synced_at else float("inf")
        metric.add_metric([account, region], age)
    return metric


def _calls() -> Iterator[Metric]:
    words = "Attempts to call AWS, the SDK's retries included."
    calls = CounterMetricFamily("pcsdash_aws_calls", words, labels=["service", "outcome"])
    throttles = CounterMetricFamily(
        "pcsdash_aws_throttles", "Attempts that AWS throttled.", labels=["service"]
    )
    counts = {(row.service, row.outcome): row.count for row in CallCount.objects.all()}
    for service in sorted({"pcs", *(service for service, _ in counts)}):
        for outcome in ("ok", "error", "throttled"):
            calls.add_metric([service, outcome], counts.get((service, outcome), 0))
        throttles.add_metric([service], counts.get((service, "throttled"), 0))
    yield from (calls, throttles)


def _workers() -> Metric:
    metric = GaugeMetricFamily(
        "pcsdash_queue_served", "1 if a worker served the queue recently.", labels=["queue"]
    )
    silent = silent_queues()
    for queue in QUEUES:
        metric.add_metric([queue], queue not in silent)
    return metric


def _alert_failures() -> Metric:
    words = "Consecutive failed attempts to deliver an alert."
    metric = GaugeMetricFamily("pcsdash_alert_failures", words, labels=["destination"])
    for destination in Destination.objects.all():
        metric.add_metric([str(destination.position)], destination.failures)
    return metric


urlpatterns = [path("metrics", metrics, name="metrics")]
