"""With S3, a learnt bundle reaches machines that share no disk with the trainer."""

import pytest

from continual import runs, trainer
from diagnosis import storage
from diagnosis.analysis import bundles
from diagnosis.vision.bundle import BundleError
from labsite.bucket import BucketError
from tests.continual import sites


@pytest.fixture
def run(site, admin, few_fields_suffice):
    sites.checked(site, admin)
    return runs.start(site, admin)


def test_another_machine_fetches_it_and_mends_its_copy(bucket, run, finish, settings, tmp_path):
    learnt = finish(run).candidate
    settings.SMEARLAB_HOME = tmp_path / "another"
    copy = bundles.open_version(learnt)
    assert copy.folder.is_relative_to(settings.SMEARLAB_HOME)
    (copy.folder / "cells.onnx").write_bytes(b"rot")
    assert bundles.open_version(learnt).name == learnt.name


def test_one_that_is_altered_or_lost_in_the_bucket_is_never_used(bucket, run, finish):
    learnt = finish(run).candidate
    storage.put(f"{learnt.name}/cells.onnx", b"rot", bundles.store())
    with pytest.raises(BundleError, match="altered or damaged"):
        bundles.open_version(learnt)
    bundles.store().delete(f"{learnt.name}/cells.onnx")
    with pytest.raises(BundleError, match="The bucket lacks"):
        bundles.open_version(learnt)


def test_the_candidate_of_a_cancelled_run_is_not_kept(bucket, run, admin, finish):
    runs.cancel(run, admin)
    assert finish(run).candidate is None
    assert list(storage.names(store=bundles.store())) == []


def test_a_run_outlasts_a_bucket_that_is_down(run, monkeypatch):
    def down(*arguments):
        raise BucketError

    monkeypatch.setattr(storage, "read", down)
    trainer.carry_out(run)
    assert runs.take_up() == run
