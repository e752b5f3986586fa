"""What users stored with any release must open whole, through the real migrations."""

import pytest

from tests.worker.backups import released

pytestmark = pytest.mark.embedded


@pytest.mark.parametrize("archive", released.ARCHIVES, ids=lambda path: path.name)
def test_a_released_home_is_copied_upgraded_and_whole(archive, installation, tmp_path):
    answers, home = released.unpack(archive, installation), installation.home
    rows, files = released.rows(home), released.files(home)
    assert len(rows["diagnosis_result"]) > 3

    if "No migrations to apply" not in installation.run("migrate").stdout:
        (copy,) = (home / "backups").iterdir()
        assert copy.stat().st_mode & 0o077 == 0
        copy.rename(tmp_path / "smearlab.sqlite3")
        assert released.rows(tmp_path) == rows

    released.assert_has_rows(home, rows)
    assert released.files(home) == files
    released.visit(installation, answers)


def test_there_is_no_upgrade_without_its_copy(installation):
    released.unpack(released.ARCHIVES[0], installation)
    rows = released.rows(installation.home)
    (installation.home / "backups").touch()
    refused = installation.run("up", "--port", "0", check=False)
    assert "Not upgrading, because the backup failed" in refused.stderr
    assert released.rows(installation.home) == rows
