"""A slide's report as a FHIR R4 bundle: DiagnosticReport, Observations, Specimen and Patient."""

import uuid
from datetime import UTC, datetime

from django.http import HttpResponse
from django.utils import timezone
from django.utils.translation import gettext as _

# The package's default models are R5. R4B left these resources as they are in R4.
from fhir.resources.R4B.bundle import Bundle

from diagnosis.exceptions import Conflict
from diagnosis.models import Patient, Result, Slide
from diagnosis.reporting.fhir import observations
from diagnosis.reporting.fhir import terminology as terms
from diagnosis.reporting.fhir.terminology import Json
from diagnosis.results import wording
from labsite.models import Site, User

MEDIA_TYPE = "application/fhir+json"
# Of the report and of its Observations. fhir.resources would accept any word.
STATUSES: dict[str, tuple[str, str]] = {
    Result.Status.PRELIMINARY: ("partial", "preliminary"),
    Result.Status.FINAL: ("final", "final"),
    Result.Status.AMENDED: ("amended", "amended"),
}


def of_slide(slide: Slide, user: User) -> Bundle:
    """The report as it stands. Until a person has signed something, it holds no finding."""
    if slide.is_blinded_for(user):
        raise Conflict("blinded", _("This slide's findings are kept from you until it is read."))
    if result := _standing_result(slide):
        return of_result(result)
    specimen = _specimen(slide, slide.patient, slide.collected_at)
    withdrawn = slide.state == Slide.State.WITHDRAWN
    report = _report(slide, slide.patient, slide.collected_at) | {
        "status": "cancelled" if withdrawn else "partial",
        "conclusion": _("No result has been signed."),
    }
    return _bundle(slide.site, [report, specimen, _patient(slide.patient)])


def of_result(result: Result) -> Bundle:
    slide, patient, collected_at = result.slide, result.patient, wording.collected_at(result)
    report_status, observation_status = STATUSES[result.status]
    signers = [{"display": str(each)} for each in (result.signer, result.cosigner) if each]
    report = _report(slide, patient, collected_at)
    shared = {
        "resourceType": "Observation",
        "status": observation_status,
        "category": [terms.LABORATORY],
        "subject": report["subject"],
        "specimen": report["specimen"][0],
        "effectiveDateTime": report["effectiveDateTime"],
        "issued": result.signed_at,
        "performer": signers,
    }
    observed = [
        {"id": _id(slide.site, f"slide/{slide.pk}/{name}"), **shared, **particulars}
        for name, particulars in observations.of_result(result)
    ]
    species = [terms.SPECIES[name] for name in result.species if name in terms.SPECIES]
    report |= {
        "status": report_status,
        "issued": result.signed_at,
        "resultsInterpreter": signers,
        "result": [_reference(each["id"]) for each in observed],
        "conclusion": "\n".join(_conclusion(result)),
        "conclusionCode": [terms.OUTCOMES[result.outcome], *species],
    }
    specimen = _specimen(slide, patient, collected_at)
    return _bundle(slide.site, [report, *observed, specimen, _patient(patient)])


def response(bundle: Bundle, name: str) -> HttpResponse:
    headers = {"Content-Disposition": f'attachment; filename="{name}.fhir.json"'}
    return HttpResponse(bundle.model_dump_json(indent=2), MEDIA_TYPE, headers=headers)


def _standing_result(slide: Slide) -> Result | None:
    if slide.state == Slide.State.SIGNED:
        return slide.result
    return slide.results.order_by("version").last()


def _conclusion(result: Result) -> list[str]:
    lines = []
    if result.site.is_demo:
        lines.append(_("Synthetic demo data: not a patient."))
    if (standing := _standing_result(result.slide)) and standing != result:
        lines.append(_("REPLACED: version %(version)d stands.") % {"version": standing.version})
    elif result.status == Result.Status.PRELIMINARY:
        lines.append(_("Preliminary: the review is not finished."))
    elif result.slide.awaits_amendment:
        lines.append(_("The slide is being reviewed again. An amendment may follow."))
    if result.urgent:
        lines.append(_("Urgent"))
    lines += [wording.headline(result.finding), wording.species(result.species)]
    lines += wording.details(result.finding) + wording.cautions(result.finding, result.snapshot)
    if result.status == Result.Status.AMENDED and result.note and result.note.text:
        lines.append(_("Amended because: %(reason)s") % {"reason": result.note.text})
    return [line for line in lines if line]


def _report(slide: Slide, patient: Patient, collected_at: datetime | None) -> Json:
    site = slide.site
    return {
        "resourceType": "DiagnosticReport",
        "id": _id(site, f"slide/{slide.pk}/report"),
        "identifier": [_identifier(site, "slide", slide.code)],
        "category": [terms.LABORATORY_REPORT],
        "code": terms.THIN_FILM,
        "subject": _reference(_id(site, f"patient/{patient.pk}")),
        "specimen": [_reference(_id(site, f"slide/{slide.pk}"))],
        "effectiveDateTime": collected_at or slide.created_at,
        "performer": [{"display": site.name}],
    }


def _specimen(slide: Slide, patient: Patient, collected_at: datetime | None) -> Json:
    return {
        "resourceType": "Specimen",
        "id": _id(slide.site, f"slide/{slide.pk}"),
        "accessionIdentifier": _identifier(slide.site, "slide", slide.code),
        "type": terms.BLOOD | {"text": _("Thin blood film")},
        "subject": _reference(_id(slide.site, f"patient/{patient.pk}")),
        "receivedTime": slide.created_at,
        **({"collection": {"collectedDateTime": collected_at}} if collected_at else {}),
    }


def _patient(patient: Patient) -> Json:
    found: Json = {"resourceType": "Patient", "id": _id(patient.site, f"patient/{patient.pk}")}
    if patient.is_erased:
        return found
    identity = patient.identity
    found["identifier"] = [_identifier(patient.site, "patient", identity.code)]
    if identity.name:
        found["name"] = [{"text": identity.name}]
    if identity.sex:
        found["gender"] = identity.sex
    if born_on := identity.born_on:
        # A date worked out from an age would match the wrong person in another register.
        found["birthDate"] = f"{born_on.year:04}" if identity.born_on_is_estimate else born_on
    return found


def _bundle(site: Site, resources: list[Json]) -> Bundle:
    label = {"meta": {"security": [terms.TEST_DATA]}} if site.is_demo else {}
    entries = [
        {"fullUrl": f"urn:uuid:{each['id']}", "resource": each | label} for each in resources
    ]
    return Bundle.model_validate(
        {"type": "collection", "timestamp": timezone.now(), "entry": entries, **label}
    )


def _id(site: Site, name: str) -> str:
    """The same in every export, and unlike that of a namesake site on another server."""
    founded = site.created_at.astimezone(UTC).isoformat(timespec="seconds")
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"smearlab:{site.code}/{founded}/{name}"))


def _identifier(site: Site, kind: str, code: str) -> Json:
    system = f"urn:uuid:{_id(site, f'{kind}-codes')}"
    return {"system": system, "value": code, "assigner": {"display": site.name}}


def _reference(resource_id: str) -> Json:
    return {"reference": f"urn:uuid:{resource_id}"}
