"""The filters of the list of users."""

from pcsdash.lists.filtersets import StrictFilterSet, text_filter


class UserFilter(StrictFilterSet):
    q = text_filter("Search", "Part of a name", field_name="username", lookup_expr="icontains")
