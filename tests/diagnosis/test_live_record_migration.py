"""An upgrade leaves each site on the model that release 0.3.0 served there."""

from importlib import import_module

import pytest
from django.db import connections
from django.db.migrations.loader import MigrationLoader
from django.db.utils import ConnectionHandler
from django.utils import timezone

NAME = "0011_one_live_record"
TABLES = ("labsite.Site", "labsite.User", "diagnosis.BundleVersion", "diagnosis.BundlePin")
TABLES += ("diagnosis.SiteAdapter", "diagnosis.Deployment")


@pytest.fixture
def database(django_db_blocker):
    """A database of its own, since the migration cannot be reversed."""
    settings = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
    connection = ConnectionHandler(settings)["default"]
    connection.alias, connections["old"] = "old", connection
    with django_db_blocker.unblock():
        yield connection
    del connections["old"]


def test_pins_and_erased_adapters_become_rows(database):
    state = MigrationLoader(None).project_state(("diagnosis", NAME), at_end=False)
    with database.schema_editor() as editor:
        for label in TABLES:
            editor.create_model(state.apps.get_model(label))

    def add(model, **values):
        app = "labsite" if model == "Site" else "diagnosis"
        return state.apps.get_model(app, model).objects.using("old").create(**values)

    figures = {"threshold": 0.5, "doubt_threshold": 0.1, "sensitivity": 0.8}
    base = add("BundleVersion", name="base", **figures)
    learnt = add("BundleVersion", name="learnt", parent=base, promoted_at=timezone.now(), **figures)
    undone = add("BundleVersion", name="undone", parent=learnt, **figures)
    # The latest change's bundle, its adapter's parameters (False for no adapter), and the pin.
    cases = {
        "adapted": (base, {"bias": 1}, None, ("base", True, False)),
        "retrained": (learnt, False, None, ("learnt", False, False)),
        "pinned-here": (learnt, {"bias": 1}, learnt, ("learnt", True, True)),
        "pinned-away": (learnt, {"bias": 1}, base, ("base", False, True)),
        "only-pinned": (None, False, learnt, ("learnt", False, True)),
        "erased": (learnt, None, None, ("learnt", False, False)),
        "rolled-back": (undone, False, None, ("base", False, False)),
    }
    for code, (bundle, parameters, pin, _expected) in cases.items():
        site, adapter = add("Site", code=code, name=code), None
        if parameters is not False:
            adapter = add("SiteAdapter", site=site, bundle=bundle, parameters=parameters)
        if bundle:
            add("Deployment", site=site, bundle=bundle, adapter=adapter, cause="adapted")
        if pin:
            add("BundlePin", site=site, bundle=pin)

    migration = import_module(f"diagnosis.migrations.{NAME}").Migration(NAME, "diagnosis")
    with database.schema_editor() as editor:
        state = migration.apply(state, editor)
    rows = state.apps.get_model("diagnosis", "Deployment").objects.using("old").order_by("pk")
    live = {row.site.code: (row.bundle.name, bool(row.adapter), row.is_pinned) for row in rows}
    assert live == {code: case[-1] for code, case in cases.items()}
