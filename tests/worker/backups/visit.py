"""Run by `released.visit`, in a process of its own, on a home that came from an old release."""

import hashlib
import json
import os
import sys

import django
import pytest


def main():
    from django.db import IntegrityError
    from django.test import Client
    from django.urls import reverse

    from diagnosis.analysis import bundles
    from diagnosis.intake import photos
    from diagnosis.models import BundleVersion, Field, Result, Slide
    from labsite.models import AuditEntry, User
    from tests.diagnosis import lab

    asked = json.load(sys.stdin)
    api = Client(headers={"Authorization": f"Bearer {asked['token']}", "Host": "localhost"})
    answers = {
        "json": {path: api.get(path).json() for path in asked["json"]},
        "photos": {u: hashlib.sha256(api.get(u).getvalue()).hexdigest() for u in asked["photos"]},
    }

    browser = Client(headers={"Host": "localhost"})
    browser.post("/sign-in/", {"username": "admin", "password": "giemsa stains purple"})
    pages = [(name,) for name in ("queue", "slides", "patients", "report", "site-audit")]
    pages += [("learning",), ("cross-checks",)]
    for result in Result.objects.filter(site__code="kisumu", patient__identity__isnull=False):
        pages += [("result", result.pk), ("slide", result.slide_id), ("bench", result.reading_id)]
        pages += [("slide-history", result.slide_id)]
    for name, *ids in pages:
        # The bench of a slide with no photos leads to the tally.
        page = browser.get(reverse(name, args=["kisumu", *ids]), follow=name == "bench")
        assert page.status_code == 200, name
    assert "Signed a result" in browser.get(reverse("site-audit-csv", args=["kisumu"])).text
    assert "KSM-001" in browser.get(reverse("patients", args=["kisumu"]), {"q": "zoe"}).text

    bundles.open_version(
        BundleVersion.objects.filter(reference__startswith=bundles.LEARNT).earliest("pk")
    )
    for model in (Result, AuditEntry):
        with pytest.raises(IntegrityError, match="append-only"):
            model.objects.update(site=2)
    reviewer, slide = User.objects.get(username="reviewer"), Slide.objects.get(code="S-OPEN")
    newest = Field.objects.latest("pk")
    added = photos.receive(slide.site, reviewer, patient="NEW", slide="NEW", data=lab.photo(seed=7))
    assert added.field.pk > newest.pk
    assert lab.read(slide, reviewer).finding.films.thin.asexual == 4
    json.dump(answers, sys.stdout)


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "labsite.settings"
    django.setup()
    main()
