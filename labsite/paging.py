"""Paging through a search without running it twice, and without reading other pages' rows."""

from functools import cached_property
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet

# A search with fewer matches than this is counted from its list of ids.
FEW = 10_000


class IdsFirst(Paginator):
    """Pages through the ids of `found`, and reads only one page's rows from `rows`."""

    def __init__(self, found: QuerySet[Any], rows: QuerySet[Any], per_page: int) -> None:
        self.ids, self.rows = found.values_list("pk", flat=True), rows
        self.first_ids = list(self.ids[:FEW])
        super().__init__(self.ids, per_page)

    @cached_property
    def count(self) -> int:
        return len(self.first_ids) if len(self.first_ids) < FEW else self.ids.count()

    def page(self, number: int | str) -> Page[Any]:
        number = self.validate_number(number)
        end = min(number * self.per_page, self.count)
        source = self.first_ids if end <= FEW else self.ids
        ids = list(source[(number - 1) * self.per_page : end])
        rows = self.rows.in_bulk(ids)
        return Page([rows[pk] for pk in ids if pk in rows], number, self)
