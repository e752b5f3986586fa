import pytest
from django.http import Http404

from continual import adapters, changes, lineage, promotion, runs, wording
from continual.models import Proposal, SitePolicy
from diagnosis.analysis import bundles, deployments
from diagnosis.exceptions import Conflict, Forbidden
from diagnosis.models import BundleVersion
from tests.continual import sites


def active(site):
    return deployments.serving(site.pk).bundle


@pytest.fixture
def learn(site, admin, few_fields_suffice, finish):
    sites.checked(site, admin)
    return lambda outcome="helped", **others: finish(runs.start(site, admin), outcome, **others)


@pytest.mark.parametrize(
    ("outcome", "state"),
    [("too_few", "held"), ("may_be_chance", "held"), ("misses_more", "stopped")],
)
def test_only_the_network_admin_overrides_the_gate(
    learn, site, admin, network_admin, network_admin_client, outcome, state
):
    run = learn(outcome)
    assert (run.state, active(site)) == (state, run.parent)
    page = network_admin_client.get(f"/sites/kisumu/learning/runs/{run.pk}/").text
    assert ("On trial" in page) == (state == "held")
    assert f'data-confirm="{wording.OUTCOMES[outcome]}. It was tried on 8 patients' in page
    with pytest.raises(Forbidden):
        promotion.override(run, admin)
    with pytest.raises(Conflict):
        changes.pin(site, run.candidate, admin)
    promotion.override(run, network_admin)
    assert active(site) == run.candidate


def test_an_outdated_damaged_or_opted_out_candidate_cannot_be_put_in_use(
    learn, site, network_admin
):
    outdated = learn("too_few")
    learn()
    with pytest.raises(Conflict, match="has changed"):
        promotion.override(outdated, network_admin)
    run = learn("too_few")
    (bundles.open_version(run.candidate).folder / "cells.onnx").write_bytes(b"")
    with pytest.raises(Conflict, match="damaged"):
        promotion.override(run, network_admin)
    SitePolicy.objects.create(site=site, takes_part=False)
    with pytest.raises(Conflict, match="opted out"):
        promotion.override(run, network_admin)


@pytest.mark.parametrize("theirs", ["helped", "too_few", "no_better", "misses_more"])
def test_each_site_moves_on_its_own_evidence_and_holds_up_nobody(learn, site, other_site, theirs):
    run = learn(thies=theirs)
    assert (run.state, active(site)) == ("promoted", run.candidate)
    assert active(other_site) == (run.candidate if theirs == "helped" else run.parent)


@pytest.mark.parametrize(
    ("answer", "status"),
    [("approve", "In use"), ("decline", "Passed, but the site kept its model")],
)
def test_a_site_that_approves_each_change_waits_for_its_admin(
    learn, site, admin_client, answer, status
):
    SitePolicy.objects.create(site=site, approve_changes=True)
    run = learn()
    adapters.refit_now(site)
    assert active(site) == run.parent
    assert "it suggested 55, and the model" in admin_client.get("/sites/kisumu/learning/").text
    page = f"/sites/kisumu/learning/runs/{run.pk}/"
    assert "Waits for the site’s admin" in admin_client.get(page).text
    proposal = {"proposal": Proposal.objects.get().pk, answer: ""}
    admin_client.post("/sites/kisumu/learning/answer/", proposal)
    assert active(site) == (run.candidate if answer == "approve" else run.parent)
    assert f">{status}</span>" in admin_client.get(page).text


def test_a_site_admin_pins_their_own_site_alone(learn, site, other_site, admin, admin_client):
    run = learn(thies="helped")
    admin_client.post("/sites/kisumu/learning/pin/", {"bundle": run.parent.name})
    assert (active(site), active(other_site)) == (run.parent, run.candidate)
    with pytest.raises(Http404):
        changes.pin(other_site, run.parent, admin)
    learn()
    assert active(site) == run.parent
    admin_client.post("/sites/kisumu/learning/unpin/")
    assert active(site) == run.candidate


def test_rolling_every_site_back_asks_first_frees_the_fields_and_can_be_undone(
    learn, site, other_site, admin, admin_client, network_admin_client
):
    first = learn()
    sites.checked(site, admin)
    second = learn(thies="helped")
    changes.pin(site, second.candidate, admin)
    third = runs.start(site, admin)
    url = f"/network/learning/{second.candidate_id}/roll-back/"
    assert admin_client.post(url).status_code == 403
    asked = network_admin_client.get(url).text
    assert all(name in asked for name in (second.candidate.name, "Kisumu", "Thiès"))
    assert (active(site), runs.new_fields(site, 9)) == (second.candidate, 0)
    for _click in range(2):
        network_admin_client.post(url)
        assert (active(site), active(other_site)) == (first.candidate, first.parent)
    for run in (second, third):
        run.refresh_from_db()
    assert (second.state, third.state, runs.new_fields(site, 9)) == ("rolled_back", "cancelled", 1)
    with pytest.raises(Conflict):
        changes.pin(site, second.candidate, admin)
    network_admin_client.post(f"/sites/kisumu/learning/runs/{second.pk}/override/")
    assert active(site) == active(other_site) == second.candidate


def test_a_bundle_set_later_is_not_shadowed_and_the_page_says_so(
    learn, site, settings, tmp_path, copy_of_starter, admin_client
):
    from_starter = learn()
    own = copy_of_starter(tmp_path / "own", "own")
    settings.SMEARLAB_BUNDLE = str(own.folder)
    assert active(site).name == own.name
    assert "SMEARLAB_BUNDLE has changed" in admin_client.get("/sites/kisumu/learning/details/").text

    from_own = learn()
    assert (from_own.parent.name, active(site)) == (own.name, from_own.candidate)
    assert "takes its place" in admin_client.get("/sites/kisumu/learning/details/").text
    settings.SMEARLAB_BUNDLE = ""
    assert active(site) == lineage.newest() == from_starter.candidate


def test_a_new_release_s_starter_undoes_no_learning(learn, site, admin_client):
    run = learn()
    BundleVersion.objects.filter(pk=run.parent_id).update(name="starter-of-last-year")
    assert active(site) == lineage.newest() == run.candidate
    for page in ("", "details/", "report/"):
        assert admin_client.get(f"/sites/kisumu/learning/{page}").status_code == 200
    assert learn().parent == run.candidate
