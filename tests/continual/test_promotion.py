import pytest
from django.http import Http404

from continual import promotion, runs
from continual.models import SitePolicy
from diagnosis.analysis import bundles
from diagnosis.exceptions import Conflict, Forbidden
from diagnosis.models import BundleVersion
from tests.continual import sites


@pytest.fixture
def learn(site, admin, few_fields_suffice, finish):
    sites.checked(site, admin)
    return lambda finding="helped": finish(runs.start(site, admin), finding)


@pytest.mark.parametrize(
    ("finding", "state"),
    [("too_few", "held"), ("may_be_chance", "held"), ("misses_more", "stopped")],
)
def test_only_the_network_admin_overrides_the_gate(
    learn, site, admin, network_admin, finding, state
):
    run = learn(finding)
    assert (run.state, bundles.active(site.pk)) == (state, run.parent)
    with pytest.raises(Forbidden):
        promotion.override(run, admin)
    with pytest.raises(Conflict):
        promotion.pin(site, run.candidate, admin)
    promotion.override(run, network_admin)
    assert bundles.active(site.pk) == run.candidate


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


def test_a_site_admin_rolls_back_their_own_site_alone(learn, site, other_site, admin, admin_client):
    run = learn()
    assert "Roll this site back" in admin_client.get("/sites/kisumu/learning/").text
    admin_client.post("/sites/kisumu/learning/pin/", {"bundle": run.parent.name})
    assert (bundles.active(site.pk), bundles.active(other_site.pk)) == (run.parent, run.candidate)
    with pytest.raises(Http404):
        promotion.pin(other_site, run.parent, admin)
    newer = learn()
    assert bundles.active(site.pk) == run.parent
    admin_client.post("/sites/kisumu/learning/unpin/")
    assert bundles.active(site.pk) == newer.candidate


def test_the_network_admin_rolls_every_site_back_one_step_a_click(
    learn, site, admin, admin_client, network_admin_client
):
    first, second = learn(), learn()
    promotion.pin(site, second.candidate, admin)
    third = runs.start(site, admin)
    url = f"/network/learning/{second.candidate_id}/roll-back/"
    assert admin_client.post(url).status_code == 403
    for _click in range(2):
        network_admin_client.post(url)
        assert bundles.active(site.pk) == first.candidate
    for run in (second, third):
        run.refresh_from_db()
    assert (second.state, third.state) == ("rolled_back", "cancelled")
    with pytest.raises(Conflict):
        promotion.pin(site, second.candidate, admin)


def test_a_bundle_set_later_is_not_shadowed_and_the_page_says_so(
    learn, site, settings, tmp_path, copy_of_starter, admin_client
):
    from_starter = learn()
    own = copy_of_starter(tmp_path / "own", "own")
    settings.SMEARLAB_BUNDLE = str(own.folder)
    assert bundles.active(site.pk).name == own.name
    assert "SMEARLAB_BUNDLE has changed" in admin_client.get("/sites/kisumu/learning/").text

    from_own = learn()
    assert (from_own.parent.name, bundles.active(site.pk)) == (own.name, from_own.candidate)
    assert "takes its place" in admin_client.get("/sites/kisumu/learning/").text
    settings.SMEARLAB_BUNDLE = ""
    assert bundles.active(site.pk) == from_starter.candidate


def test_a_new_release_s_starter_undoes_no_learning(learn, site):
    run = learn()
    BundleVersion.objects.filter(pk=run.parent_id).update(name="starter-of-last-year")
    assert bundles.active(site.pk) == run.candidate
