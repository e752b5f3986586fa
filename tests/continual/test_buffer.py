from collections import Counter

import numpy as np

from continual import buffer, labels
from continual.method.scenes import as_scenes
from continual.method.tasks import TASKS
from continual.models import SitePolicy
from diagnosis.intake import refiling
from diagnosis.models import Field, PatientIdentity
from diagnosis.results import amendments
from diagnosis.vision.bundle import STARTER, Bundle
from labsite.models import Site
from tests.continual import sites
from tests.diagnosis import lab


def kept(site):
    return [(e.key, e.positive, why) for e, why in buffer.contents(site, "confidence_replay")]


def test_the_buffer_holds_what_the_models_were_least_sure_of_before_review(
    site, reviewer, admin_client
):
    SitePolicy.objects.create(site=site, positive_share=0.67)
    sites.checked(site, reviewer, infected=1)
    doubted = sites.analysed(site, reviewer, infected=1, doubt=0.4)
    lab.read(doubted.slide, reviewer, parasites=1)
    missed = sites.checked(site, reviewer, infected=1, missed=1)
    sites.checked(site, reviewer, infected=1, doubt=0.2)
    healthy = sites.checked(site, reviewer, doubt=0.3)
    sites.checked(site, reviewer)
    assert kept(site) == [
        (missed.pk, True, "missed"),
        (doubted.pk, True, "doubt"),
        (healthy.pk, False, "doubt"),
    ]
    page = admin_client.get("/sites/kisumu/learning/buffer/").text
    assert "The models missed a parasite." in page
    assert "Confidence before review: 0.20" in page


def test_an_amended_field_changes_in_the_buffer_and_a_moved_or_erased_one_leaves(site, reviewer):
    SitePolicy.objects.create(site=site, buffer_share=1)
    amended, moved, erased = (sites.checked(site, reviewer, infected=1) for _ in range(3))
    reading = amendments.reopen(amended.slide, reviewer)
    assert amended.pk not in [key for key, *_ in kept(site)]
    lab.act(reading, reviewer, "label", cells=[f"{amended.pk}:0"], name="artefact")
    lab.sign(reading, reviewer, reason="It was a platelet")
    refiling.move_field(moved, reviewer, patient="other", slide="other", reason="Misfiled")
    PatientIdentity.objects.filter(patient=erased.slide.patient).delete()
    assert kept(site) == [(amended.pk, False, "doubt")]


def test_held_out_patients_demo_sites_and_opted_out_sites_never_train(site, reviewer):
    trained = sites.checked(site, reviewer)
    for split in ("validation", "test"):
        sites.checked(site, reviewer, split)
    lab.read(sites.analysed(site, reviewer).slide, reviewer)
    assert list(labels.for_training(site)) == [trained]

    SitePolicy.objects.create(site=site, takes_part=False)
    assert not labels.for_training(site)
    SitePolicy.objects.all().delete()
    Site.objects.update(is_demo=True)
    assert not labels.for_training(site)


def test_boxes_follow_a_photo_that_was_stored_smaller(site, reviewer):
    field = sites.checked(site, reviewer, infected=1)
    whole = labels.labelled(*labels.load([field.pk])).cells[0]
    Field.objects.update(width=2 * field.width, height=2 * field.height)
    halved = labels.labelled(*labels.load([field.pk])).cells[0]
    assert (halved.label, halved.box) == ("infected", tuple(value / 2 for value in whole.box))


def test_what_nobody_decided_is_in_no_models_loss(site, reviewer):
    field = sites.analysed(site, reviewer, infected=1, cell_size=48)
    sites.sign(field, reviewer, [0], dismissed=[1])
    (scene,) = as_scenes((labels.labelled(*labels.load([field.pk])),))
    assert Counter(scene.labels[:12]) == {"infected": 1, "uninfected": 1, "unsure": 10}
    design, rng = Bundle.open(STARTER).design, np.random.default_rng(0)
    crops = TASKS["classifier"].sampler([scene], design)
    assert sum(len(pool.rasters) for pool in crops.pools) == 2
    for name, most in (("cells", 2), ("infected", 1)):
        tiles = TASKS[name].sampler([scene], design)(rng, 12)
        assert max(len(tile.boxes) for tile in tiles) == most
        assert any(tile.ignored.any() for tile in tiles)


def test_a_site_learns_from_its_newest_fields_and_keeps_their_photos(site, reviewer, monkeypatch):
    monkeypatch.setattr(labels, "WINDOW", 1)
    SitePolicy.objects.create(site=site, random_share=0)
    fields = [sites.analysed(site, reviewer, infected=n) for n in (1, 1, 0, 0)]
    for field, parasites in zip(fields, (1, 1, 0, 0), strict=True):
        lab.read(field.slide, reviewer, parasites)
    assert (
        labels.window(site) == sorted(labels.photos_to_keep(site)) == [fields[1].pk, fields[3].pk]
    )
