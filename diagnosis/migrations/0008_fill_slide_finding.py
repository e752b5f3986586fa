"""Fill the new columns of results that are already signed. No signed figure is changed.

Their names, ages and lab details are taken as they are today, which is how they last printed.
"""

from itertools import islice
from typing import Any

from django.db import migrations
from django.db.models import F

from diagnosis.migrations import _findings
from labsite.db import append_only

BATCH = 500


def fill(apps: Any, schema_editor: Any) -> None:
    Result = apps.get_model("diagnosis", "Result")
    if not Result.objects.exists():
        return
    with append_only.lifted_to_erase(Result):
        copy_thin_findings(Result)
        add_thick_films(Result)
        freeze_signers(apps, Result)
    freeze_patients(apps, Result)


def copy_thin_findings(Result: Any) -> None:
    Result.objects.update(
        outcome=F("thin_outcome"),
        urgent=F("thin_urgent"),
        per_ul=F("thin_per_ul"),
        inconclusive_because=F("thin_inconclusive_because"),
    )
    Result.objects.exclude(thin_per_ul=None).update(density_from="thin")
    Result.objects.filter(gametocytes__gt=0).update(has_gametocytes=True)


def add_thick_films(Result: Any) -> None:
    entered = Result.objects.filter(snapshot__thick_film__in=["seen", "none_seen", "unreadable"])
    ids = iter(list(entered.values_list("pk", flat=True)))
    while batch := list(islice(ids, BATCH)):
        for result in Result.objects.filter(pk__in=batch):
            thin = _findings.thin_columns(result)
            finding = _findings.from_0_2(thin, result.snapshot, result.species)
            thick = finding.pop("films")["thick"]
            Result.objects.filter(pk=result.pk).update(
                **finding,
                thick=thick,
                thick_outcome=thick["outcome"],
                reclassified=finding["outcome"] == "positive" != result.thin_outcome,
            )


def freeze_signers(apps: Any, Result: Any) -> None:
    sites = apps.get_model("labsite", "Site").objects.in_bulk()
    people = apps.get_model("labsite", "User").objects.all()
    names = {person.pk: person.full_name.strip() or person.username for person in people}
    signatures = Result.objects.values_list("site", "signer", "cosigner").distinct()
    for site, signer, cosigner in list(signatures):
        Result.objects.filter(site=site, signer=signer, cosigner=cosigner).update(
            printed={
                "signer": names[signer],
                "cosigner": names.get(cosigner, ""),
                "site": sites[site].name,
                "address": "",
                "telephone": "",
                "time_zone": sites[site].time_zone,
                "repeat_smear_hours": sites[site].repeat_smear_hours,
            }
        )


def freeze_patients(apps: Any, Result: Any) -> None:
    Subject = apps.get_model("diagnosis", "ResultSubject")
    copied = ("name", "sex", "born_on", "born_on_is_estimate", "age_unit")
    sources = {
        "site_id": "site",
        "result_id": "pk",
        "identity_id": "patient__identity",
        "patient_code": "patient__identity__code",
        "slide_code": "slide__code",
        **{name: f"patient__identity__{name}" for name in copied},
    }
    named = Result.objects.filter(patient__identity__isnull=False)
    rows = named.values_list(*sources.values()).iterator(BATCH)
    while batch := list(islice(rows, BATCH)):
        Subject.objects.bulk_create(
            Subject(**dict(zip(sources, row, strict=True))) for row in batch
        )


class Migration(migrations.Migration):
    dependencies = [("diagnosis", "0007_slide_finding")]

    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
