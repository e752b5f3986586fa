import pytest
from django.db import IntegrityError, connection, transaction

from labsite import audit
from labsite.models import AuditEntry


@pytest.fixture
def entry(site, admin):
    return audit.record(
        "site.changed", site, site=site, actor=admin, before={"cells": 1}, after={"cells": 2}
    )


def test_an_entry_says_who_changed_what_from_what(entry, site, admin):
    (stored,) = audit.history(site)
    assert (stored.actor, stored.before, stored.after) == (admin, {"cells": 1}, {"cells": 2})


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(
    "statement", ["UPDATE labsite_auditentry SET action = 'x'", "DELETE FROM labsite_auditentry"]
)
def test_the_database_refuses_to_rewrite_the_trail(entry, statement):
    with (
        pytest.raises(IntegrityError, match="append-only"),
        transaction.atomic(),
        connection.cursor() as cursor,
    ):
        cursor.execute(statement)
    assert AuditEntry.objects.get().action == "site.changed"
