from contextlib import closing

import pytest
from django.db import connection

pytestmark = pytest.mark.skipif(connection.vendor != "postgresql", reason="Needs PostgreSQL")


@pytest.mark.parametrize(("options", "cost"), [("", "1.1"), ("-c random_page_cost=3", "3")])
def test_a_new_connection_is_tuned_unless_an_admin_chose_otherwise(db, options, cost):
    with closing(connection.copy()) as fresh:
        fresh.settings_dict["OPTIONS"]["options"] = options
        with fresh.cursor() as cursor:
            cursor.execute("SELECT current_setting('random_page_cost'), current_setting('jit')")
            assert cursor.fetchone() == (cost, "off")
