"""Makes the home that stands for a release: drawn fields, made-up people, a row in most tables.

In a checkout of the release: `python -m tests.worker.backups.homes.make_home`. It writes
`VERSION.tar.xz` beside this file, with the home and with what that release answered about it.
An archive is never made again or edited: it is what users of that release have on their disks.
"""

# ruff: noqa: E402

import hashlib
import io
import json
import os
import tarfile
import tempfile
from dataclasses import astuple
from datetime import UTC, date, datetime
from pathlib import Path

import django
from PIL import Image

SCRATCH = Path(tempfile.mkdtemp())
os.environ |= {"SMEARLAB_HOME": str(SCRATCH / "home"), "DJANGO_SETTINGS_MODULE": "labsite.settings"}
django.setup()

from django.core.management import call_command
from django.db import connection
from django.test import Client

from benchmarks.harness.installation import PASSWORD
from continual import promotion, runs
from continual.method.confusion import ConfusionCounts
from continual.models import FieldCheck, Score, SitePolicy
from diagnosis.capture import pairing
from diagnosis.intake import details, refiling
from diagnosis.intake import photos as intake
from diagnosis.models import Field, Result
from diagnosis.patients import erasure, reminders
from diagnosis.patients.details import update_patient
from diagnosis.quality import cross_checks, practice
from diagnosis.reporting.models import Dhis2Mapping
from diagnosis.results import amendments, signing
from diagnosis.review import readings
from diagnosis.vision import bundle
from labsite import __version__
from labsite.accounts import links, tokens
from labsite.models import Heartbeat, Membership, Role, Site, User
from tests.continual import sites
from tests.diagnosis import lab, smears
from tests.diagnosis.results import eyepiece
from xai.attribution.methods import METHODS
from xai.models import Explanation


def member(name, site, role):
    user = User.objects.create_user(name, password=PASSWORD, full_name=f"The {name}")
    Membership.objects.create(user=user, site=site, role=role)
    return user


def clinical_work(site, admin, reviewer, microscopist):
    slide = lab.analysed_slide(site, microscopist, "S-AMENDED", "KSM-001", infected=3)
    lab.analysed_field(site, microscopist, "S-AMENDED", "KSM-001", false_alarms=1)
    update_patient(
        slide.patient, reviewer, name="Zoé N’Exemple", sex="female", born_on=date(2019, 2, 28)
    )
    collected = datetime(2025, 3, 1, 8, 30, 15, 123456, UTC)
    details.update_slide(slide, reviewer, requester="Ward of Zoé", collected_at=collected)
    lab.read(slide, reviewer, parasites=3)
    reading = amendments.reopen(slide, reviewer)
    lab.act(reading, reviewer, "species", species=["vivax"])
    lab.sign(reading, reviewer, reason="Zoé has vivax")
    check = cross_checks.start_next(site, admin)
    lab.decide(check, admin, 3, ["vivax"])
    lab.sign(check, admin)

    clean = lab.signed_result(site, reviewer, "S-CLEAN", "=1+1")
    reminders.dismiss(clean.slide, reviewer, "unreachable")
    FieldCheck.objects.get_or_create(site=site, field=clean.slide.fields.get())
    sites.check_next(site, reviewer)
    attempt = practice.start_next(site, microscopist)
    lab.decide(attempt, microscopist)
    lab.sign(attempt, microscopist)

    urgent = lab.analysed_slide(site, reviewer, "S-OPEN", "KSM-003", infected=4)
    reading = readings.open_slide(urgent, reviewer)
    lab.decide(reading, reviewer, 4)
    signing.send_preliminary(reading, reviewer, **lab.as_seen(reading), told="The night nurse")

    misfiled = lab.analysed_field(site, microscopist, "S-WRONG", "KSM-004", flags=["blurred"])
    emptied = misfiled.slide
    refiling.move_field(
        misfiled, microscopist, patient="KSM-005", slide="S-RIGHT", reason="Mixed up"
    )
    refiling.withdraw_slide(emptied, microscopist, reason="Empty")
    intake.receive(site, reviewer, patient="KSM-006", slide="S-WAITS", data=lab.photo(), key="k-1")


def thick_films(site, reviewer):
    eyepiece.read(eyepiece.request(site, reviewer, "S-HEAVY", "KSM-010"), reviewer, eyepiece.HEAVY)
    wrong = eyepiece.request(site, reviewer, "S-VOID", "KSM-011")
    eyepiece.read(wrong, reviewer, eyepiece.CLEAR)
    refiling.void_slide(wrong, reviewer, reason="Another patient's")
    for code, patient in [("S-STATED", "KSM-012"), ("S-BOTH", "KSM-013"), ("S-UNREAD", "KSM-014")]:
        slide = eyepiece.request(site, reviewer, code, patient)
        details.state_thick_film(slide, reviewer, stated="seen", stated_per_ul=300_000)
        if code == "S-STATED":
            lab.read(slide, reviewer)
        elif code == "S-BOTH":
            eyepiece.read(slide, reviewer, eyepiece.LIGHT)


def imports_and_learning(site, admin):
    patients = SCRATCH / "patients.csv"
    patients.write_text("code,name,sex,date of birth\n007,مثال,male,1990-12-31\n")
    call_command("import_patients", patients, site=site.code)
    call_command("import_labels", smears.write_coco(SCRATCH / "set", [1]), site=site.code)
    field = sites.checked(site, admin, infected=2)
    SitePolicy.objects.create(site=site, schedule="by_hand")
    runs.LEAST_FIELDS = runs.LEAST_PARASITES = 1
    run = runs.start(site, admin)
    # In the real format, with placeholders for the weights. The gate holds it, so it never runs.
    folder = SCRATCH / "candidate"
    folder.mkdir(parents=True)
    for name in bundle.FILES:
        (folder / name).write_text(f"Stands for {name}\n")
    starter = bundle.Bundle.open(bundle.STARTER)
    learnt = bundle.Bundle.seal(folder, f"learnt-{run.pk}", starter.design, starter.calibration)
    confusion = astuple(ConfusionCounts(40, 20, 9, 3000))
    gate_result = {"site": site.pk, "outcome": "too_few", "patients": 1}
    promotion.conclude(run, learnt, [gate_result | {"active": confusion, "candidate": confusion}])
    Score.objects.create(
        site=site, bundle=learnt.name, field=field, reading=field.checked_in, counts=confusion
    )
    promotion.pin(site, run.parent, admin)


def explanation_and_erasure(site, admin):
    heat = io.BytesIO()
    Image.linear_gradient("L").resize((64, 64)).save(heat, "PNG")
    analysis = Field.objects.earliest("pk").analysis
    drawn = {"heat": heat.getvalue(), "square": analysis.cells[0][:4], "status": "done"}
    Explanation.objects.update_or_create(
        site=site,
        analysis=analysis,
        cell=0,
        method=next(iter(METHODS)),
        defaults={"p_infected": 0.95, "stability": 0.9, "classifier_score": 0.95, **drawn},
    )
    erasure.erase(lab.signed_result(site, admin, "S-GONE", "KSM-007", infected=1).patient, admin)


def answers(token):
    client = Client(headers={"Authorization": f"Bearer {token}", "Host": "localhost"})
    paths = [f"/api/v1/{kind}/" for kind in ("patients", "results")]
    photos = {}
    for field in Field.objects.filter(site__code="kisumu"):
        paths.append(f"/api/v1/fields/{field.pk}/")
        url = client.get(paths[-1]).json()["image_url"]
        photos[url] = hashlib.sha256(client.get(url).getvalue()).hexdigest()
    paths += [f"/api/v1/reviews/{result.reading_id}/" for result in Result.objects.all()[:2]]
    return {"json": {path: client.get(path).json() for path in paths}, "photos": photos}


def ownerless(entry):
    return entry.replace(uname="", gname="", deep=False)


def main():
    call_command("migrate", verbosity=0)
    call_command("add_site", "kisumu", time_zone="Africa/Nairobi")
    call_command("add_site", "thies", time_zone="Africa/Dakar")
    Site.objects.update(minimum_cells=30, cross_check_share=1)
    site, other = Site.objects.order_by("pk")
    User.objects.create_superuser("network", password=PASSWORD)
    staff = (Role.ADMIN, Role.REVIEWER, Role.MICROSCOPIST)
    admin, reviewer, microscopist = (member(role.value, site, role) for role in staff)
    clinical_work(site, admin, reviewer, microscopist)
    imports_and_learning(site, admin)
    thick_films(site, reviewer)
    explanation_and_erasure(site, admin)
    lab.signed_result(other, member("outsider", other, Role.ADMIN), infected=1)
    mapping = Dhis2Mapping.objects.create(site=site, org_unit="a1234567890", data_set="b1234567890")
    mapping.elements.create(figure="positive", data_element="c1234567890")
    pairing.offer(site, microscopist)
    links.issue_for_password(microscopist, site=site, actor=admin)
    Heartbeat.beat("analysis")
    browser = Client(headers={"Host": "localhost"})
    browser.post("/sign-in/", {"username": "reviewer", "password": "wrong"})
    browser.post("/sign-in/", {"username": "admin", "password": PASSWORD})

    token = tokens.issue(reviewer, site, "phone")
    record = json.dumps({"token": token, **answers(token)}, indent=1).encode()
    connection.close()
    with tarfile.open(Path(__file__).with_name(f"{__version__}.tar.xz"), "w:xz") as archive:
        archive.add(SCRATCH / "home", "home", filter=ownerless)
        entry = tarfile.TarInfo("answers.json")
        entry.size = len(record)
        archive.addfile(entry, io.BytesIO(record))


if __name__ == "__main__":
    main()
