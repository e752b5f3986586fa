from typing import Any

from django.db import migrations


def narrow(apps: Any, schema_editor: Any) -> None:
    """Earlier releases stored a phone's token just as one from the account page, so both narrow.

    Tokens from the command line have no actor in the audit trail, and keep their scope. A token
    whose entry names a scope was issued by this release.
    """
    issued = apps.get_model("labsite.AuditEntry").objects.filter(
        target_type="labsite.apitoken", action="token.issued", actor__isnull=False
    )
    ids = [int(entry.target_id) for entry in issued if "scope" not in entry.after]
    apps.get_model("labsite.ApiToken").objects.filter(pk__in=ids).update(scope="capture")


class Migration(migrations.Migration):
    dependencies = [("labsite", "0003_clock_and_names")]

    operations = [migrations.RunPython(narrow, migrations.RunPython.noop)]
