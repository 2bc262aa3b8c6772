import re
from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from pcsdash.access.models import Token
from pcsdash.reports.models import Schedule
from tests.support.pages import words

SCHEDULE = {"schedule": "", "name": "monthly", "format": "csv"}


def token_on(client, url):
    return {
        "csrfmiddlewaretoken": re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', client.get(url).text)[1]
    }


def test_two_submits_at_once_act_once_and_end_on_the_same_page(transactional_db, client_for, auditor):
    clients = [client_for(auditor) for _ in range(2)]
    form = SCHEDULE | token_on(clients[0], "/reports/")

    def submit(client):
        try:
            return words(client.post("/reports/", form, follow=True))
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool:
        assert [page.count("Scheduled monthly.") for page in pool.map(submit, clients)] == [1, 1]
    assert Schedule.objects.count() == 1


def test_the_same_values_on_a_new_page_or_after_a_refusal_are_no_repeat(client_for, auditor):
    client = client_for(auditor)
    refused = SCHEDULE | token_on(client, "/reports/") | {"name": ""}
    assert [client.post("/reports/", refused).status_code for _ in range(2)] == [422, 422]
    for _ in range(2):
        client.post("/reports/", SCHEDULE | token_on(client, "/reports/"))
    assert Schedule.objects.count() == 2


def test_a_repeat_makes_no_second_token_and_does_not_show_the_first(client_for, viewer):
    client = client_for(viewer)
    form = {"name": "deploy", "days": 7} | token_on(client, "/tokens/")
    secret = client.post("/tokens/", form).context["secret"]
    again = client.post("/tokens/", form, follow=True).text
    assert ("already made" in again, secret in again, Token.objects.count()) == (True, False, 1)
