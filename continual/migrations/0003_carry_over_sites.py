"""Sites used to follow the newest promoted bundle. Each now has its own record of what it uses."""

from typing import Any

from django.db import migrations


def carry_over(apps: Any, schema_editor: Any) -> None:
    database = schema_editor.connection.alias

    def rows(label: str) -> Any:
        return apps.get_model(label).objects.using(database)

    promoted = rows("diagnosis.BundleVersion").exclude(promoted_at=None)
    for site in rows("labsite.Site").filter(is_demo=False):
        for bundle in promoted.order_by("promoted_at", "pk"):
            rows("diagnosis.Deployment").create(
                site=site, bundle=bundle, cause="retrained", created_at=bundle.promoted_at
            )
        # So that the first adapter is fitted on the slides that are already signed.
        rows("continual.RefitRequest").create(site=site)


class Migration(migrations.Migration):
    dependencies = [("continual", "0002_site_learning")]

    operations = [migrations.RunPython(carry_over, migrations.RunPython.noop)]
