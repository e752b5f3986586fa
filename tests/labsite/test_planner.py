from contextlib import closing

import pytest
from django.db import connection

from labsite.db import planner
from labsite.models import Site


@pytest.mark.skipif(connection.vendor != "postgresql", reason="Needs PostgreSQL")
@pytest.mark.parametrize(("options", "cost"), [("", "1.1"), ("-c random_page_cost=3", "3")])
def test_a_new_connection_is_tuned_unless_an_admin_chose_otherwise(db, options, cost):
    with closing(connection.copy()) as fresh:
        fresh.settings_dict["OPTIONS"]["options"] = options
        with fresh.cursor() as cursor:
            cursor.execute("SELECT current_setting('random_page_cost'), current_setting('jit')")
            assert cursor.fetchone() == (cost, "off")


@pytest.mark.embedded
def test_sqlites_statistics_follow_a_table_as_it_grows(db):
    def known_after_adding(count):
        start = Site.objects.count()
        Site.objects.bulk_create(Site(code=f"s{start + n}", name="S") for n in range(count))
        planner.refresh_statistics()
        with connection.cursor() as cursor:
            cursor.execute("SELECT stat FROM sqlite_stat1 WHERE tbl = 'labsite_site'")
            return int(cursor.fetchone()[0].split()[0])

    assert [known_after_adding(count) for count in (10, 10, 1)] == [10, 10, 21]


@pytest.mark.embedded
def test_an_index_that_an_upgrade_adds_gets_its_statistics(site):
    planner.refresh_statistics()
    with connection.cursor() as cursor:
        cursor.execute("CREATE INDEX added ON labsite_site (name)")
        planner.refresh_statistics()
        cursor.execute("SELECT stat FROM sqlite_stat1 WHERE idx = 'added'")
        assert cursor.fetchall() == [("1 1",)]
