"""Signed slides teach a site's adapter. The bundle's scores and features are made up."""

from io import StringIO

import numpy as np
import pytest
from django.core.management import call_command

from continual import adapters, changes, features, labels, schedule
from continual.method.samples import Decided
from continual.models import CellFeatures, Proposal, RefitRequest, SitePolicy
from diagnosis.analysis import bundles, deployments, jobs
from diagnosis.intake import refiling
from diagnosis.models import Analysis, Deployment, Field, Label, SiteAdapter
from diagnosis.patients import erasure
from diagnosis.results import amendments
from diagnosis.review import readings
from diagnosis.vision.adapter import Candidates
from labsite import extras
from labsite.models import AuditEntry
from tests.continual import sites
from tests.continual.sites import RED_CELLS
from tests.diagnosis import lab

LEARNING = "/sites/kisumu/learning/"


def live(site):
    return deployments.serving(site.pk).adapter


def teach(site, user, split="train"):
    field = sites.teach(site, user, split)
    schedule.do_what_is_due()
    return field


@pytest.fixture
def taught(site, admin):
    return [teach(site, admin) for _ in range(2)]


def test_two_signed_slides_put_an_adapter_in_use_at_their_own_site_alone(site, other_site, admin):
    teach(site, admin)
    teach(site, admin, "test")
    assert live(site) is None
    second = teach(site, admin, "validation")
    assert (len(live(site).patients), live(other_site)) == (2, None)
    assert second.slide.patient_id in live(site).patients
    assert AuditEntry.objects.get(action="model.adapted").after["adapter"] == live(site).name
    assert not RefitRequest.objects.exists()

    adapters.refit_now(site)
    assert SiteAdapter.objects.count() == 1


def test_an_adapter_is_replaced_only_by_one_that_does_better(taught, site, admin, admin_client):
    first = live(site)
    teach(site, admin)
    assert live(site) == first
    assert "did no better than the model in use" in admin_client.get(LEARNING).text

    first.parameters["bias"] -= 100  # Now it misses the newer patients' parasites.
    first.save()
    teach(site, admin)
    assert len(live(site).patients) == 4


def test_the_worker_calls_cells_through_the_adapter_and_names_it(
    site, admin, admin_api, monkeypatch
):
    bundle = bundles.configured()
    monkeypatch.setattr(bundles.analyser(bundle), "every_cell", True)
    first, field = (sites.upload(site, admin, "train", cell_size=48)[0] for _ in range(2))
    Field.objects.update(film_is_given=True)
    jobs.analyse_field(first.pk)
    stored = CellFeatures.objects.get()
    always = {
        "weights": [0] * (len(stored.values) // 2 // len(stored.cells)),
        "slope": 0,
        "bias": 9,
    }
    adapter = SiteAdapter.objects.create(site=site, bundle=bundle, parameters=always)
    Deployment.objects.create(site=site, bundle=bundle, adapter=adapter, cause="adapted")
    jobs.analyse_field(field.pk)
    shown = admin_api.get(f"/api/v1/fields/{field.pk}/").json()["analysis"]
    assert (shown["bundle"], shown["adapter"]) == (bundle.name, adapter.name)
    assert shown["infected"] == len(CellFeatures.objects.get(field=field).cells) > 5
    assert Analysis.objects.get(field=field).sensitivity == bundle.unseen_sensitivity


def test_each_cell_counts_as_the_reviewer_decided_it(site, admin):
    field = sites.with_features(site, admin)
    reading = readings.open_slide(field.slide, admin)
    singles = [([index], "infected") for index in range(3)]
    for cells, name in [*singles, ([3, 4], "infected"), ([5], "unsure"), ([8], "artefact")]:
        lab.act(reading, admin, "label", cells=[f"{field.pk}:{i}" for i in cells], name=name)
    lab.act(reading, admin, "add", cell=f"{field.pk}:anew", box=[0, 0, 5, 5], name="infected")
    lab.act(reading, admin, "species", species=["vivax"])
    sites.mark(reading, admin, field, "accepted")
    lab.sign(reading, admin)

    bundle = bundles.configured()
    sample = features.sample(bundle, labels.load(labels.window(site)))
    assert sample.decided[:5].tolist() == [Decided.PARASITE] * 3 + [Decided.PARASITE_IN_BATCH] * 2
    assert (len(sample.decided), sample.decisions) == (len(field.analysis.cells) - 1, 6)
    assert sample.calls(sample.margins).parasites == 6


@pytest.mark.parametrize(
    ("dismissed", "weight", "calls"),
    [(0, 1, (0, 0, 0)), (0, 9, (9, 9, 0)), (12, 1, (1, 1, 2))],
    ids=["beside a count by eye", "sampled", "best first"],
)
def test_suspects_that_nobody_judged_count_by_how_the_others_were_chosen(
    site, admin, dismissed, weight, calls
):
    """Of the three suspects, only the first is judged. The dismissals are in another photo."""
    field = sites.with_features(site, admin)
    other = sites.analysed(site, admin, slide=field.slide.code, patient=field.slide.patient.code)
    sites.sign(field, admin, [0])
    first = Label.objects.get(field=field, key="0")
    Label.objects.exclude(pk=first.pk).delete()
    Label.objects.update(weight=weight)
    for key in range(dismissed):
        first.pk, first.field, first.key, first.name = None, other, str(key), "uninfected"
        first.save()
    sample = features.sample(bundles.configured(), labels.load([field.pk]))
    found = sample.calls(sample.margins)
    assert (found.found, found.parasites, found.false_alarms) == calls


def test_a_long_scan_leaves_room_in_the_window_for_earlier_patients(site, admin, monkeypatch):
    monkeypatch.setattr(labels, "PLACES_A_PATIENT", 1)
    earlier = [sites.checked(site, admin).pk for _ in range(2)]
    scan = {"slide": "long", "patient": sites.patient_in("train", site)}
    *frames, last = (sites.analysed(site, admin, **scan) for _ in range(4))
    sites.sign(last, admin, [])
    assert labels.window(site, size=3) == [*earlier, last.pk]
    assert labels.window(site, size=4) == [*earlier, frames[-1].pk, last.pk]


def test_a_sampled_review_stands_for_all_of_the_slides_suspects(site, admin):
    field = lab.thick_field(
        site, admin, patient=sites.patient_in("train", site), suspects=140, white_cells=0
    )
    boxes, places = np.array([row[:4] for row in field.analysis.cells[:140]]), np.arange(140)
    features.note(field.analysis, Candidates(places, boxes, np.full(140, 3.0), np.ones((140, 2))))
    reading = readings.open_slide(field.slide, admin)
    for ref in lab.undecided(reading)[:3]:
        lab.act(reading, admin, "label", cells=[ref], name="infected")
    while page := lab.undecided(reading):
        lab.act(reading, admin, "label", cells=page, name="infected")
    lab.act(reading, admin, "species", species=["falciparum"])
    lab.sign(reading, admin)

    sample = features.sample(lab.bundle("thick"), labels.load([field.pk]))
    assert sample.decisions == len(sample.decided) < 100
    calls = sample.calls(sample.margins)
    assert (calls.found, calls.parasites, calls.false_alarms) == (140, 140, 0)


def test_a_scans_frames_are_learnt_from_only_if_they_hold_a_decision(site, admin):
    decided = sites.teach(site, admin)
    sites.sign(sites.analysed(site, admin), admin, [])
    Field.objects.update(is_frame=True)
    assert labels.window(site) == [decided.pk]


@pytest.mark.parametrize("how", ["amended", "moved", "erased"])
def test_an_adapter_goes_with_the_labels_that_it_rested_on(taught, site, admin, how):
    field, adapter = taught[0], live(site)
    if how == "amended":
        reading = amendments.reopen(field.slide, admin)
        refs = [f"{field.pk}:{index}" for index in range(sites.PARASITES)]
        lab.act(reading, admin, "label", cells=refs, name="artefact")
        lab.sign(reading, admin, reason="Stain deposit")
    elif how == "moved":
        refiling.move_field(field, admin, patient="other", slide="other", reason="Misfiled")
    else:
        erasure.erase(field.slide.patient, admin)
    schedule.do_what_is_due()
    adapter.refresh_from_db()
    assert live(site) is None
    assert (adapter.parameters is None) == (how == "erased")


@pytest.mark.usefixtures("every_refit_gains")
def test_going_back_takes_one_click_and_is_not_undone_by_the_next_slide(
    taught, site, admin, admin_client, reviewer_client
):
    first = live(site)
    teach(site, admin)
    seen = {"seen": deployments.live(site.pk).pk}
    assert live(site) != first
    assert reviewer_client.post(f"{LEARNING}roll-back/", seen).status_code == 403
    for _click in range(2):
        admin_client.post(f"{LEARNING}roll-back/", seen)
        assert live(site) == first

    teach(site, admin)
    outdated = Proposal.objects.get().pk
    teach(site, admin)
    assert "waits for an admin’s approval" in admin_client.get(LEARNING).text
    admin_client.post(f"{LEARNING}answer/", {"proposal": outdated, "approve": ""})
    assert live(site) == first
    admin_client.post(f"{LEARNING}answer/", {"proposal": Proposal.objects.get().pk, "approve": ""})
    assert (len(live(site).patients), deployments.live(site.pk).actor) == (5, admin)

    assert "Go back to this" in admin_client.get(f"{LEARNING}details/").text
    seen = {"seen": deployments.live(site.pk).pk, "to": "original"}
    admin_client.post(f"{LEARNING}roll-back/", seen)
    assert live(site) is None


@pytest.mark.usefixtures("every_refit_gains")
def test_an_erasure_needs_no_approval_and_approves_nothing_else(taught, site, admin):
    teach(site, admin)
    SitePolicy.objects.create(site=site, approve_changes=True)
    teach(site, admin)
    kept = set(live(site).patients) - {taught[0].slide.patient_id}
    erasure.erase(taught[0].slide.patient, admin)
    schedule.do_what_is_due()
    assert set(live(site).patients) == kept
    assert len(Proposal.objects.get().adapter.patients) == 3


def test_a_site_moves_to_a_new_bundle_only_with_a_new_adapter(
    taught, site, other_site, settings, copy_of_starter, tmp_path, monkeypatch
):
    before, rows = deployments.serving(site.pk), {r.field_id: r for r in CellFeatures.objects.all()}
    settings.SMEARLAB_BUNDLE = str(copy_of_starter(tmp_path / "own", "own").folder)
    assert deployments.serving(site.pk) == before
    assert deployments.serving(other_site.pk).bundle == bundles.configured()

    def analyse_again(analyser, field):
        row = rows[field.pk]
        row.pk, row.bundle = None, analyser.bundle.name
        row.save()

    monkeypatch.setattr(features, "_compute", analyse_again)
    schedule.do_what_is_due()
    bundle, adapter = deployments.serving(site.pk)
    assert bundle == adapter.bundle == bundles.configured() != before.bundle


def test_a_site_that_has_opted_out_gets_no_adapter(site, admin):
    SitePolicy.objects.create(site=site, takes_part=False)
    for _ in range(2):
        teach(site, admin)
    assert live(site) is None


def test_the_command_says_what_changed_and_why_without_the_learning_tools(site, admin, monkeypatch):
    monkeypatch.setattr(extras, "has_learn", lambda: False)
    for expected in (
        "Parasites so far: 8. Patients with parasites: 1.",
        "Now in use: ",
        "Nothing changed.",
    ):
        if expected != "Nothing changed.":
            sites.teach(site, admin)
        printed = StringIO()
        call_command("learn", site="kisumu", stdout=printed)
        assert expected in printed.getvalue()
        assert "needs the learning tools" in printed.getvalue()


@pytest.mark.usefixtures("every_refit_gains")
def test_going_back_asks_names_the_model_and_retraces_every_step(taught, site, admin, admin_client):
    def go_back():
        asked = admin_client.get(f"{LEARNING}roll-back/")
        model, to = asked.context["model"], asked.context["to"]
        assert str(model) in asked.text
        assert deployments.serving(site.pk) != model
        admin_client.post(f"{LEARNING}roll-back/", {"seen": asked.context["live"].pk, "to": to.pk})
        assert deployments.serving(site.pk) == model
        return model.adapter

    first = live(site)
    teach(site, admin)
    second = deployments.live(site.pk)
    assert go_back() == first
    seen = deployments.live(site.pk).pk
    admin_client.post(f"{LEARNING}roll-back/", {"seen": seen, "to": second.pk})
    SitePolicy.objects.update(approve_changes=False)
    teach(site, admin)
    assert [go_back() for _ in range(3)] == [second.adapter, first, None]


@pytest.mark.parametrize("relabelled", [[], [RED_CELLS - 1]])
@pytest.mark.usefixtures("every_refit_gains")
def test_an_amendment_asks_for_no_second_approval(taught, site, admin, relabelled):
    SitePolicy.objects.create(site=site, approve_changes=True)
    teach(site, admin)
    changes.answer(site, Proposal.objects.get().pk, admin, approve=True)
    approved, field = live(site), taught[0]
    reading = amendments.reopen(field.slide, admin)
    for index in relabelled:
        lab.act(reading, admin, "label", cells=[f"{field.pk}:{index}"], name="artefact")
    lab.sign(reading, admin, reason="A platelet")
    schedule.do_what_is_due()
    assert not Proposal.objects.exists()
    assert (live(site) == approved) == (not relabelled)
