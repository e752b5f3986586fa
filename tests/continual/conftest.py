import itertools
import shutil
from dataclasses import astuple

import pytest

from continual import promotion, runs
from continual.comparisons import Comparison
from continual.method import adapter_fitting
from continual.method.confusion import ConfusionCounts
from diagnosis.vision.bundle import STARTER, Bundle
from labsite.models import Site
from tests.continual import sites


@pytest.fixture(autouse=True)
def _own_home(settings, tmp_path):
    """Runs are numbered from 1 in every test, and so are their folders."""
    settings.SMEARLAB_HOME = tmp_path / "home"


@pytest.fixture(autouse=True)
def _same_drawings(monkeypatch):
    """Real models read these fields, so what is drawn must not follow from the tests before."""
    monkeypatch.setattr(sites, "_numbers", itertools.count(sites.FIRST_NUMBER))


@pytest.fixture
def copy_of_starter():
    def copy(folder, label, calibration=None):
        starter = Bundle.open(STARTER)
        shutil.copytree(STARTER, folder)
        return Bundle.seal(folder, label, starter.design, calibration or starter.calibration)

    return copy


@pytest.fixture
def few_fields_suffice(monkeypatch):
    monkeypatch.setattr(runs, "LEAST_FIELDS", 1)
    monkeypatch.setattr(runs, "LEAST_PARASITES", 0)


@pytest.fixture
def every_refit_gains(monkeypatch):
    """The first adapter makes no mistake on made-up features, so no later one would replace it."""
    monkeypatch.setattr(adapter_fitting, "improves_on", lambda *compared: True)


@pytest.fixture
def finish(copy_of_starter):
    """Ends a run as the trainer would, but with the starter's weights and a given outcome."""

    def conclude(run, outcome="helped", **other_sites):
        candidate = copy_of_starter(runs.work_folder() / f"run-{run.pk}", f"learnt-{run.pk}")
        confusions = {
            "active": astuple(ConfusionCounts(40, 20, 9, 3000)),
            "candidate": astuple(ConfusionCounts(55, 5)),
        }
        found = {"site": run.site_id, "outcome": outcome, "patients": 8, **confusions}
        others = [
            found | {"site": Site.objects.get(code=code).pk, "outcome": theirs}
            for code, theirs in other_sites.items()
        ]
        promotion.conclude(run, candidate, map(Comparison, [found, *others]))
        run.refresh_from_db()
        return run

    return conclude
