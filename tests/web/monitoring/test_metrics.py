from math import inf

import pytest
from prometheus_client.parser import text_string_to_metric_families

from pcsdash.aws.calls import take_counts
from pcsdash.fleet.health import store_call_counts


@pytest.fixture
def scrape(client, db, settings):
    settings.METRICS_TOKEN = "let-me-in"

    def value(name, **labels):
        text = client.get("/metrics", headers={"Authorization": "Bearer let-me-in"}).text
        samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
        [found] = [s.value for s in samples if s.name == name and labels.items() <= s.labels.items()]
        return found

    return value


@pytest.mark.parametrize("header", ["", "Bearer ", "Bearer wrong", "Basic let-me-in", "Bearer é"])
def test_metrics_need_their_token_even_for_an_admin(client_for, admin, settings, header):
    client = client_for(admin)
    assert client.get("/metrics", headers={"Authorization": header}).status_code == 404
    settings.METRICS_TOKEN = "let-me-in"
    assert client.get("/metrics", headers={"Authorization": header}).status_code == 401


def test_metrics_tell_of_resources_problems_and_syncs(sandbox, account, sync, scrape):
    assert scrape("pcsdash_sync_age_seconds", account=account.pk) == inf
    sandbox.add_cluster("broken", status="UPDATE_FAILED")
    gone = sandbox.add_cluster("gone")
    sandbox.add_cluster("fine")
    sync()
    sandbox.remove(gone)
    sync()
    assert scrape("pcsdash_resources", kind="cluster", status="ACTIVE") == 1
    assert scrape("pcsdash_resources", kind="cluster", status="UPDATE_FAILED") == 1
    assert scrape("pcsdash_open_problems", account=account.pk, severity="error", muted="false") == 1
    assert scrape("pcsdash_open_problems", account=account.pk, severity="warning", muted="false") == 0
    assert 0 < scrape("pcsdash_sync_age_seconds", account=account.pk, region="us-east-1") < 600


def test_calls_add_up_and_a_retried_throttle_is_counted(sandbox, account, sync, scrape):
    take_counts()
    sandbox.calls.clear()
    sync()
    store_call_counts()
    sandbox.inject("throttling", "ListClusters", times=1)
    assert not sync()
    assert scrape("pcsdash_aws_throttles_total", service="pcs") == 1
    assert (
        scrape("pcsdash_aws_calls_total", service="pcs", outcome="ok")
        == sandbox.count("ListClusters") - 1
        == 2
    )
