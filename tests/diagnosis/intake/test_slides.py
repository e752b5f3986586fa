from django.urls import reverse

from diagnosis.intake.register import register_slide
from diagnosis.intake.views import slides


def test_a_search_is_paged_newest_first_and_keeps_to_the_site(
    site, other_site, admin, admin_client, outsider, monkeypatch
):
    monkeypatch.setattr(slides, "PAGE_SIZE", 2)
    for patient, code in [("Ward-1", "A"), ("P2", "B"), ("P3", "C-WARD"), ("Ward-1", "D")]:
        register_slide(site, patient, code, admin)
    register_slide(other_site, "Ward-1", "E", outsider)

    def found(page):
        shown = admin_client.get(reverse("slides", args=[site.code]), {"q": "ward", "page": page})
        codes = [slide.code for slide, _result in shown.context["rows"]]
        return codes, shown.context["page"].paginator.count

    assert [found(1), found(2)] == [(["D", "C-WARD"], 3), (["A"], 3)]
