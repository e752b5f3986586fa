"""A site's latest deployment alone now says which model is live, so pins move into it."""

from typing import Any

from django.db import migrations, models

CAUSES = [
    ("started", "Started with the base model"),
    ("adapted", "Learnt from signed slides"),
    ("retrained", "Retrained"),
    ("new_bundle", "Changed to another base model"),
    ("withdrawn", "Stopped using what it had learnt"),
    ("rolled_back", "Went back to an earlier model"),
    ("pinned", "Kept on one base model"),
    ("unpinned", "No longer kept on one base model"),
]


def record_what_is_served(apps: Any, schema_editor: Any) -> None:
    database = schema_editor.connection.alias
    changes = apps.get_model("diagnosis", "Deployment").objects.using(database)
    pins = apps.get_model("diagnosis", "BundlePin").objects.using(database)
    pinned = {(pin.site_id, pin.film): pin.bundle for pin in pins.all()}
    for site, film in sorted({*changes.values_list("site", "bundle__film"), *pinned}):
        last = changes.filter(site=site, bundle__film=film).order_by("pk").last()
        pin = pinned.get((site, film))
        bundle = pin or last.bundle
        has_adapter = last and last.adapter and last.adapter.parameters is not None
        adapter = last.adapter if has_adapter and last.bundle == bundle else None
        if not (pin or adapter or bundle.promoted_at):  # A rolled-back bundle was passed over.
            while bundle.parent:
                bundle = bundle.parent
        if last and (last.bundle, last.adapter) == (bundle, adapter):
            changes.filter(pk=last.pk).update(is_pinned=bool(pin))
        else:
            cause = "pinned" if pin else "withdrawn"
            changes.create(
                site_id=site, bundle=bundle, adapter=adapter, is_pinned=bool(pin), cause=cause
            )
    if schema_editor.connection.vendor == "postgresql":
        # It alters no table whose deferred checks are still to run.
        schema_editor.connection.check_constraints()


class Migration(migrations.Migration):
    # Learning's migration reads `promoted_at`.
    dependencies = [("diagnosis", "0010_scan_frames"), ("continual", "0003_carry_over_sites")]

    operations = [
        migrations.AddField(
            "deployment", "is_pinned", models.BooleanField(default=False, db_default=False)
        ),
        migrations.AlterField(
            "deployment", "cause", models.CharField(max_length=12, choices=CAUSES)
        ),
        migrations.RunPython(record_what_is_served),
        migrations.DeleteModel("BundlePin"),
        migrations.RemoveField("deployment", "is_undone"),
        migrations.RemoveField("bundleversion", "promoted_at"),
        migrations.AddField(
            "bundleversion", "false_alarms", models.JSONField(default=list, db_default=[])
        ),
    ]
