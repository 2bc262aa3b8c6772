from datetime import UTC, datetime, timedelta

import pytest

from pcsdash.access.models import User
from pcsdash.lists.paging import capped_count, paginate
from pcsdash.refusals import Invalid


@pytest.fixture
def users(db):
    start = datetime(2026, 1, 1, tzinfo=UTC)
    User.objects.bulk_create(
        User(username=f"u{n:02}", first_name="ab"[n % 2], date_joined=start + timedelta(microseconds=n // 3))
        for n in range(11)
    )
    return User.objects.all()


@pytest.mark.parametrize("order", [["first_name"], ["-date_joined"], ["first_name", "-username"], ["-id"]])
def test_pages_hold_each_row_once_in_either_direction_despite_ties(users, order):
    pages = [paginate(users, order, size=3)]
    while pages[-1].next:
        pages.append(paginate(users, order, pages[-1].next, size=3))
    assert [user for page in pages for user in page.items] == paginate(users, order, size=11).items
    assert [len(page.items) for page in pages] == [3, 3, 3, 2]

    page = pages.pop()
    while page.previous:
        page = paginate(users, order, page.previous, size=3)
        assert page.items == pages.pop().items
    assert pages == []


def test_a_new_row_shifts_no_later_page(users):
    cursor = paginate(users, ["username"], size=3).next
    User.objects.create(username="a")
    assert paginate(users, ["username"], cursor, size=3).items[0].username == "u03"


def test_a_cursor_from_elsewhere_is_refused(users):
    for cursor in ("nonsense", "\x00:\x00", "\ud800:a", paginate(users, ["username"], size=1).next):
        with pytest.raises(Invalid, match="cursor"):
            paginate(users, ["-date_joined"], cursor)


def test_counting_stops_at_the_cap(users):
    assert [str(capped_count(users, cap)) for cap in (10, 11)] == ["10+", "11"]
