"""Browsers keep scripts and styles, but never past an upgrade."""

from django.templatetags.static import static
from django.test import Client

from labsite import static_files


def test_only_the_current_version_of_a_file_may_be_kept(db, settings):
    settings.WHITENOISE_AUTOREFRESH = False
    client, current = Client(), static("labsite/base.css")
    assert "immutable" in client.get(current)["Cache-Control"]
    older = client.get(current.replace(static_files.version(), "0" * 12))
    assert (older.status_code, older["Cache-Control"]) == (200, "max-age=0, public")
    missing = client.get(static("labsite/none.css"))
    assert "immutable" not in missing.get("Cache-Control", "")


def test_the_version_follows_the_contents(settings, tmp_path):
    settings.STATICFILES_DIRS = [tmp_path]
    versions = []
    for text in ("one", "two", "one"):
        (tmp_path / "script.js").write_text(text)
        versions.append(static_files.version.__wrapped__())
    assert versions[0] == versions[2] != versions[1]
