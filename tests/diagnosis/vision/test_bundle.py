import json
import shutil

import huggingface_hub.constants
import pytest

from diagnosis.vision.bundle import FILES, FORMAT, MANIFEST, STARTER, Bundle, BundleError, locate


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(STARTER, tmp_path / "bundle")


def edit_manifest(folder, change):
    manifest = json.loads((folder / MANIFEST).read_text())
    change(manifest)
    (folder / MANIFEST).write_text(json.dumps(manifest))


def test_the_starter_is_small_and_its_card_names_its_data():
    assert sum(path.stat().st_size for path in STARTER.iterdir()) < 40e6
    card = Bundle.open(locate("")).card
    for fact in ("National Library of Medicine", "CC BY-NC-SA", "YOLOv8 head", "### Test"):
        assert fact in card


def test_a_name_follows_the_content_and_not_the_place(copy):
    assert Bundle.open(locate(str(copy))).name == Bundle.open(STARTER).name
    edit_manifest(copy, lambda manifest: manifest["calibration"].update(threshold=0.9))
    assert Bundle.open(copy).name != Bundle.open(STARTER).name


@pytest.mark.parametrize("name", FILES)
def test_an_altered_or_missing_file_is_named(copy, name):
    with (copy / name).open("ab") as file:
        file.write(b" ")
    with pytest.raises(BundleError, match=f"{name} has been altered"):
        Bundle.open(copy)
    (copy / name).unlink()
    with pytest.raises(BundleError, match=name):
        Bundle.open(copy)


def test_a_later_format_asks_for_an_upgrade(copy):
    edit_manifest(copy, lambda manifest: manifest.update(format=FORMAT + 1))
    with pytest.raises(BundleError, match="Upgrade"):
        Bundle.open(copy)


def test_a_hub_reference_opens_from_the_cache_with_no_network(tmp_path, monkeypatch):
    repository, commit = tmp_path / "models--lab--smears", "a" * 40
    shutil.copytree(STARTER, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "v2").write_text(commit)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert Bundle.open(locate("hf://lab/smears@v2")).name == Bundle.open(STARTER).name
    with pytest.raises(BundleError, match="could not be fetched"):
        locate("hf://lab/other")
