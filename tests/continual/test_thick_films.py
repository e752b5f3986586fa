"""Each film learns by itself, and a reviewer can overrule a photo's film."""

import pytest
from django.core.exceptions import PermissionDenied

from continual import adapters, labels, runs, schedule
from continual.models import CellFeatures, FieldCheck, SitePolicy
from diagnosis.analysis import bundles, crops, deployments, jobs
from diagnosis.exceptions import Conflict, Refused
from diagnosis.intake import photos
from diagnosis.models import Analysis, Field, Label, Slide
from diagnosis.review import readings
from diagnosis.vision.images import encode
from diagnosis.vision.synthetic import draw_field
from diagnosis.vision.thick_synthetic import draw_thick_field
from tests.continual import sites
from tests.diagnosis import lab


def test_thick_decisions_teach_the_thick_models_alone(
    site, admin, admin_client, few_fields_suffice
):
    thin = sites.teach(site, admin)
    thick = [sites.teach(site, admin, film="thick") for _ in range(2)]
    schedule.do_what_is_due()
    bundle, adapter = deployments.serving(site.pk, "thick")
    assert (bundle.film, adapter.bundle) == ("thick", bundle)
    assert deployments.serving(site.pk, "thin") == (bundles.configured("thin"), None)
    assert labels.window(site, "thin") == [thin.pk]

    run = runs.start(site, admin, "thick")
    assert run.parent == bundle
    assert {pk for pk, _ in run.new_fields} <= {field.pk for field in thick}
    page = "/sites/kisumu/learning/"
    assert "has not changed yet" in admin_client.get(page).text
    assert admin_client.get(f"{page}?film=thick").context["plain"].slides == 2
    seen = {"seen": deployments.live(site.pk, "thick").pk}
    admin_client.post(f"{page}roll-back/?film=thick", seen)
    assert deployments.serving(site.pk, "thick").adapter is None


def test_changing_a_film_drops_the_analysis_and_its_labels_but_no_parasite(
    site, reviewer, settings, sent_tasks, django_capture_on_commit_callbacks
):
    field = sites.with_features(site, reviewer)
    reading = readings.open_slide(field.slide, reviewer)
    lab.act(reading, reviewer, "label", cells=[f"{field.pk}:0"], name="infected")
    with pytest.raises(Conflict, match="confirmed parasites"):
        jobs.change_film(field, reviewer, "thick")
    with pytest.raises(Refused):
        jobs.change_film(field, reviewer, "thicker")

    lab.act(reading, reviewer, "label", cells=[f"{field.pk}:0"], name="artefact")
    version = lab.fresh(reading).version
    with django_capture_on_commit_callbacks(execute=True):
        jobs.change_film(field, reviewer, "thick")
    assert (field.film, field.film_is_given, field.status) == ("thick", True, "queued")
    assert not any(rows.objects.exists() for rows in (Analysis, Label, CellFeatures))
    assert (lab.fresh(reading).version, Slide.objects.get().fields_waiting) == (version + 1, 1)
    assert len(list(settings.MEDIA_ROOT.rglob("*.jpg"))) == 1

    jobs.analyse_waiting()
    assert Analysis.objects.get().bundle == bundles.configured("thick")


def test_changing_a_signed_fields_film_reopens_its_slide(site, reviewer, microscopist):
    SitePolicy.objects.create(site=site, random_share=10)
    field = sites.checked(site, reviewer)
    assert FieldCheck.objects.exists()
    with pytest.raises(PermissionDenied):
        jobs.change_film(field, microscopist, "thick")
    jobs.change_film(field, reviewer, "thick")
    adapters.refit_now(site)
    assert (Slide.objects.get().state, Field.objects.get().checked_in) == ("open", None)
    assert not FieldCheck.objects.exists()


def test_an_analysis_of_the_other_film_that_was_under_way_is_dropped(site, reviewer):
    done = lab.analysed_field(site, reviewer)
    field = lab.upload(site, reviewer)
    jobs.change_film(field, reviewer, "thick")
    jobs.store_analysis(field, crops.open_picture(done), done.analysis.unpack(), lab.bundle())
    assert Field.objects.get(pk=field.pk).status == "queued"


@pytest.mark.starter
def test_the_worker_tells_the_film_and_counts_a_repeated_thick_field_once(site, reviewer):
    thick = draw_thick_field(1, parasites=12).pixels
    for pixels in (draw_field(1, red_cells=60).pixels, thick, thick[20:, 30:]):
        field = photos.receive(site, reviewer, patient="P", slide="S", data=encode(pixels)).field
        jobs.analyse_field(field.pk)
    thin, first, again = Analysis.objects.order_by("pk")
    assert [(each.field.film, each.bundle.film) for each in (thin, first)] == [
        ("thin", "thin"),
        ("thick", "thick"),
    ]
    assert (first.red_cells, first.white_cells > 0) == (0, True)
    assert again.suspects > 0
    assert Slide.objects.get().suspects == thin.suspects + first.suspects
