"""Reading a page as its user would."""

import html
import re

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils.html import strip_tags

from pcsdash.fleet.models import Resource


def words(response):
    """The text of the page's main part, on one line."""
    main = response.text.partition("<main")[2].partition(">")[2] or response.text
    return " ".join(html.unescape(strip_tags(re.sub("</(td|th|dt|dd)>", " ", main))).split())


def page_of(arn, tab=""):
    """The URL of a resource's page, or of one of a cluster's tabs."""
    return reverse(f"cluster-{tab}" if tab else "resource", args=[Resource.objects.get(arn=arn).pk])


def queries_for(client, url):
    with CaptureQueriesContext(connection) as queries:
        assert client.get(url).status_code in (200, 204)
    return len(queries)
