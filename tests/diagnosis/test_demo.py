import pytest

from continual import demo as learning_demo
from diagnosis import demo
from diagnosis.analysis import deployments, jobs
from diagnosis.exceptions import Forbidden
from diagnosis.models import Field, Result, Slide


@pytest.fixture
def short_day(monkeypatch):
    monkeypatch.setattr(demo, "CASES", [case for case in demo.CASES if not case.thin])


def test_the_demo_is_a_day_at_a_marked_site_of_its_own(site, microscopist, short_day, monkeypatch):
    monkeypatch.setattr(learning_demo, "SLIDES_BEFORE", 1)
    first, again = demo.load(microscopist), demo.load(microscopist)
    assert first == again != site
    assert first.is_demo
    assert Slide.objects.filter(site=first).count() == Slide.objects.count()
    assert Slide.objects.count() == 2 * len(demo.CASES) + 1
    assert list(Result.objects.order_by("pk").values_list("outcome", "per_ul", "urgent")[:3]) == [
        ("none_seen", 0, False),
        ("positive", 5137, False),
        ("positive", 296_000, True),
    ]


def test_ward_staff_get_no_demo(site, make_member):
    with pytest.raises(Forbidden):
        demo.load(make_member("nurse", site, "clinician"))


@pytest.mark.starter
@pytest.mark.embedded
@pytest.mark.django_db(transaction=True)
def test_the_demo_site_really_learns(microscopist, microscopist_client, short_day, sent_tasks):
    site = demo.load(microscopist)
    while field := Field.objects.filter(status="queued").first():
        jobs.analyse_field(field.pk)
    assert set(Field.objects.values_list("film", "status")) == {("thin", "done"), ("thick", "done")}
    assert deployments.serving(site.pk).adapter
    taught = Field.objects.filter(slide__code__startswith=learning_demo.PREFIX).order_by("pk")
    assert all(field.slide.result.urgent is False for field in taught)
    suspects = [field.analysis.suspects for field in taught]
    assert learning_demo.PARASITES <= max(suspects[4:]) < min(suspects[:4])
    page = microscopist_client.get(f"/sites/{site.code}/learning/").context
    assert page["learnt"].slides == learning_demo.SLIDES_AFTER
    assert page["learnt"].dismissed < page["plain"].dismissed
