import io

import pytest
from django.core.management import CommandError, call_command


@pytest.fixture
def run(monkeypatch):
    """Runs a command at a site and gives its output. With `fails`, that ends with its error."""
    # The test database is migrated, and SQLite cannot be inside the test's transaction.
    monkeypatch.setattr("labsite.management.base.call_command", lambda *args, **options: None)

    def run(name, site, *arguments, fails=False):
        out = io.StringIO()
        command = [name.replace("-", "_"), "--site", site.code, *map(str, arguments)]
        if not fails:
            call_command(*command, stdout=out)
            return out.getvalue()
        with pytest.raises(CommandError) as error:
            call_command(*command, stdout=out)
        return out.getvalue() + str(error.value)

    return run
