from datetime import timedelta

from django.utils import timezone

from pcsdash.live.models import Survey
from tests.support.pages import words


def test_the_overview_totals_what_was_counted_and_no_more(
    fleet, slurm_view, sandbox, survey, client_for, viewer, outsider, api_for
):
    sandbox.add_jobs(fleet.queue, 3)
    sandbox.add_jobs(fleet.queue, 2, reason="Dependency")
    client = client_for(viewer)
    assert "Jobs Not known" in words(client.get("/"))
    for _ in range(2):
        assert client.get("/jobs/").status_code == 204
        survey()
    assert sandbox.count("GetSecretValue") == 1
    page = client.get("/")
    assert "2 waiting, 3 running on 1 of 1 cluster" in words(page)
    assert page.context["load"].running_nodes >= 3
    assert client_for(outsider).get("/").context["load"].pending_jobs is None
    assert [api_for(each).get("load").json()["pending_jobs"] for each in (viewer, outsider)] == [2, None]
    Survey.objects.update(read_at=timezone.now() - timedelta(hours=1))
    assert "Jobs Not known" in words(client.get("/"))
