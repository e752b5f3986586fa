import pytest
from django.core.paginator import Paginator

from labsite import paging
from labsite.models import Site


@pytest.mark.parametrize("count", [0, 4, 5, 6, 11])
def test_the_pages_are_those_of_djangos_paginator(db, monkeypatch, count):
    monkeypatch.setattr(paging, "FEW", 5)
    Site.objects.bulk_create(Site(code=f"s{n}", name=f"{n * 7 % 11:02}") for n in range(count))
    found = Site.objects.order_by("-name")
    ours, djangos = paging.IdsFirst(found, Site.objects.all(), 2), Paginator(found, 2)
    assert ours.count == count
    for number in [None, "x", -1, *range(8)]:
        assert list(ours.get_page(number)) == list(djangos.get_page(number))
