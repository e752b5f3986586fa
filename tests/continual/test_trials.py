"""A waiting bundle is judged against the model in use. All scores and features are made up."""

from dataclasses import replace

import numpy as np
import pytest
from django.utils import timezone

from continual import features, lineage, promotion, runs, schedule
from continual.method.confusion import ConfusionCounts
from continual.models import CellFeatures, NetworkPolicy, Proposal, SitePolicy
from diagnosis.analysis import bundles, deployments
from diagnosis.models import Deployment, SiteAdapter
from diagnosis.vision.adapter import log_odds
from diagnosis.vision.bundle import STARTER, Bundle
from tests.continual import sites
from tests.continual.method.samples import FEATURES


@pytest.fixture
def finds(monkeypatch, db):
    """Sets how many of each field's eight parasites another bundle finds, with no false alarm."""
    NetworkPolicy.objects.create(pk=1, least_parasites=20, least_healthy_cells=50)

    def use(count):
        def analyse(analyser, field):
            row = CellFeatures.objects.filter(field=field).earliest("pk")
            threshold = float(log_odds(analyser.bundle.threshold))
            for index, cell in enumerate(row.cells):
                cell[4] = threshold + (3 if index < count else -3)
            row.pk, row.bundle = None, analyser.bundle.name
            row.values = bytes(len(row.values))  # So that no adapter can be fitted.
            row.save()

        monkeypatch.setattr(features, "_compute", analyse)

    return use


def teach(site, user, patients):
    for _ in range(patients):
        sites.teach(site, user)
        schedule.learn_now(site)


@pytest.fixture
def run(site, admin, few_fields_suffice, finish, finds):
    finds(7)
    sites.teach(site, admin)
    return finish(runs.start(site, admin), "too_few")


def test_a_run_waits_for_patients_and_then_goes_live_by_itself(run, site, admin, admin_client):
    SitePolicy.objects.create(site=site, approve_changes=True, schedule="by_hand")
    teach(site, admin, 2)
    run.refresh_from_db()
    assert (run.state, run.outcome, run.own_gate_result["patients"]) == ("held", "too_few", 2)
    assert "on trial" in admin_client.get("/sites/kisumu/learning/").text

    teach(site, admin, 1)
    run.refresh_from_db()
    assert run.state == "promoted"
    # An adapter that would find all 24 was never approved, so it is not what is served.
    assert [
        ConfusionCounts(*run.own_gate_result[side]).found for side in ("active", "candidate")
    ] == [6, 21]


def test_the_schedule_lets_a_trial_gather_its_patients(run, site, admin, admin_client, monkeypatch):
    monkeypatch.setattr(runs, "TRIAL_PATIENTS", 2)
    SitePolicy.objects.create(site=site, schedule="at_once", fields_needed=1)
    later = timezone.now() + 2 * runs.LEAST_PAUSE
    sites.teach(site, admin)
    sites.teach(site, admin, "test")
    sites.checked(site, admin)
    assert not runs.is_due(site, later)
    assert "up to 1 more patient with" in admin_client.get("/sites/kisumu/learning/").text
    sites.teach(site, admin)
    assert runs.is_due(site, later)


def test_no_site_waits_for_the_runs_own_site(
    site, other_site, admin, few_fields_suffice, finish, finds
):
    finds(7)
    SitePolicy.objects.create(site=site, approve_changes=True, schedule="by_hand")
    sites.teach(site, admin)
    run = finish(runs.start(site, admin), "too_few", thies="helped")
    served = [deployments.serving(each.pk).bundle for each in (site, other_site)]
    assert served == [run.parent, run.candidate]
    teach(site, admin, 3)
    assert Proposal.objects.get(site=site).bundle == run.candidate


def test_a_bundle_that_beats_its_parent_but_not_the_adapter_in_use_is_stopped(run, site, admin):
    teach(site, admin, 3)
    run.refresh_from_db()
    assert (run.state, run.outcome) == ("stopped", "misses_more")
    assert run.own_gate_result["against"] == str(deployments.serving(site.pk))
    assert deployments.serving(site.pk).adapter.bundle == run.parent
    assert not CellFeatures.objects.filter(bundle=run.candidate.name).exists()


def test_the_adapter_in_use_is_the_one_that_is_judged(run, site, admin):
    SitePolicy.objects.create(site=site, approve_changes=True, schedule="by_hand")
    blind = {"weights": [0] * FEATURES, "slope": 0, "bias": -9}
    adapter = SiteAdapter.objects.create(
        site=site, bundle=run.parent, parameters=blind, evidence={"decisions": 0}
    )
    Deployment.objects.create(site=site, bundle=run.parent, adapter=adapter, cause="adapted")
    teach(site, admin, 1)
    run.refresh_from_db()
    assert ConfusionCounts(*run.own_gate_result["active"]).found == 0


def test_an_adapter_claims_no_test_on_patients_that_its_bundle_was_trained_on(
    site, admin, network_admin, few_fields_suffice, finish, monkeypatch
):
    def analyse(analyser, field):
        row = CellFeatures.objects.filter(field=field).earliest("pk")
        row.pk, row.bundle = None, analyser.bundle.name
        row.save()

    monkeypatch.setattr(features, "_compute", analyse)
    for _ in range(2):
        sites.teach(site, admin)
    run = finish(runs.start(site, admin), "no_better")
    promotion.override(run, network_admin)
    teach(site, admin, 1)
    assert deployments.serving(site.pk) == (run.candidate, None)
    teach(site, admin, 1)
    adapter = deployments.serving(site.pk).adapter
    assert (len(adapter.patients), adapter.evidence["patients"]) == (4, 2)
    assert adapter.evidence["adapted"]["parasites"] == 2 * sites.PARASITES


@pytest.fixture
def upgrade(monkeypatch, copy_of_starter, tmp_path):
    def install():
        bundles.keep_starter(bundles.configured())
        calibration = replace(Bundle.open(STARTER).calibration, sensitivity=0.987)
        starters = bundles._starters() | {
            "thin": copy_of_starter(tmp_path / "next", "starter", calibration).folder
        }
        monkeypatch.setattr(bundles, "_starters", lambda: starters)
        schedule.do_what_is_due()

    return install


@pytest.mark.parametrize(("found", "moves"), [(8, True), (5, False)])
def test_a_site_that_has_learnt_takes_a_new_starter_only_if_it_is_no_worse(
    site, other_site, admin, finds, upgrade, found, moves, monkeypatch
):
    monkeypatch.setattr(schedule, "TURN_SECONDS", np.inf)
    teach(site, admin, 3)
    before, _ = (deployments.serving(each.pk) for each in (site, other_site))
    finds(found)
    upgrade()
    new = (bundles.configured(), None)
    assert deployments.serving(site.pk) == (new if moves else before)
    assert deployments.serving(other_site.pk) == new
    assert deployments.live(other_site.pk).cause == "new_bundle"


def test_the_page_says_why_a_new_starter_waits(
    site, admin, admin_client, finds, upgrade, monkeypatch
):
    monkeypatch.setattr(schedule, "TURN_SECONDS", np.inf)
    teach(site, admin, 3)
    finds(5)
    upgrade()
    page = admin_client.get("/sites/kisumu/learning/").text
    assert "Misses more parasites. It was tried on 3 patients" in page
    assert "Of 24 confirmed parasites it suggested 15" in page


def test_a_line_ends_when_its_sites_have_moved_to_a_new_starter(
    run, site, admin, network_admin, finds, upgrade
):
    promotion.override(run, network_admin)
    teach(site, admin, 1)
    finds(8)
    upgrade()
    schedule.learn_now(site)
    assert deployments.serving(site.pk).bundle == lineage.newest() == run.candidate
    finds(7)
    teach(site, admin, 2)
    assert deployments.serving(site.pk).bundle == lineage.newest() == bundles.configured()
