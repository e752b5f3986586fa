"""A slide's report as a FHIR R4 Bundle: DiagnosticReport, Observations, Specimen and Patient."""

import re
import uuid
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from django.http import JsonResponse
from django.utils import timezone
from django.utils.translation import gettext as _

from diagnosis.exceptions import Conflict
from diagnosis.models import Patient, PatientIdentity, Result, Slide
from diagnosis.models.results import ResultSubject
from diagnosis.reporting.fhir import observations
from diagnosis.reporting.fhir import terminology as terms
from diagnosis.reporting.fhir.terminology import Json
from diagnosis.results import report as result_report
from diagnosis.results import versions, wording
from labsite.models import Site, User

MEDIA_TYPE = "application/fhir+json"
# A batch is for Medplum with atomic transactions, which allows those only 8 conditional entries.
TYPES = ("collection", "transaction", "batch")
COLLECTION, TRANSACTION = TYPES[:2]
RETRACTED = "entered-in-error"


def of_slide(slide: Slide, user: User, bundle_type: str = COLLECTION) -> Json:
    """The report as it stands. Until a person has signed something, it holds no finding."""
    if slide.is_blinded_for(user):
        raise Conflict("blinded", _("This slide's findings are kept from you until it is read."))
    if result := versions.standing(slide):
        return of_result(result, bundle_type)
    report = _report(slide, slide.patient, slide.code, slide.collected_at, slide.order_number) | {
        "status": "cancelled" if slide.state in Slide.CANCELLED else "registered",
        "conclusion": _("No result has been signed."),
    }
    identity = None if slide.patient.is_erased else slide.patient.identity
    patient = _patient(slide.patient, slide.patient.code, identity)
    return _bundle(slide.site, [report, _specimen(slide, report), patient], bundle_type)


def of_result(result: Result, bundle_type: str = COLLECTION) -> Json:
    """One version of the report, which retracts the Observations that only others have."""
    slide, subject = result.slide, getattr(result, "subject", None)
    stands = versions.standing(slide) == result
    if bundle_type != COLLECTION and not stands:
        message = _("Another version of this result stands. Sending this one would overwrite it.")
        raise Conflict("replaced", message)
    code, order = subject.slide_code if subject else slide.code, result.snapshot.get("order_number")
    report = _report(slide, result.patient, code, result.collected_at, order)
    # The three statuses of a result that stands have the same names in FHIR.
    status = result.status if slide.state not in Slide.CANCELLED else RETRACTED
    signers = [{"display": result.printed[role]} for role in ("signer", "cosigner")]
    shared = {
        "resourceType": "Observation",
        "category": [terms.LABORATORY],
        "basedOn": report["basedOn"],
        "subject": report["subject"],
        "specimen": report["specimen"][0],
        "effectiveDateTime": report["effectiveDateTime"],
        "issued": result.signed_at,
        "performer": signers,
    }

    def observation(name: str, **own: Any) -> Json:
        return {**shared, "id": _id(slide.site, f"slide/{slide.pk}/{name}"), **own}

    found = observations.of_result(result)
    observed = [observation(name, status=status, **own) for name, own in found.items()]
    retracted = [
        observation(name, status=RETRACTED, code=code)
        for name, code in (_ever_sent(slide) if stands else {}).items()
        if name not in found
    ]
    report |= {
        "status": status,
        "issued": result.signed_at,
        "resultsInterpreter": signers,
        "result": [_reference(each["id"]) for each in observed],
        "conclusion": "\n".join(filter(None, _conclusion(result))),
    }
    if result.is_rapid_test:
        report["code"] = terms.RAPID_TEST
    if status != RETRACTED:
        species = [terms.SPECIES[name] for name in result.species if name in terms.SPECIES]
        report["conclusionCode"] = [terms.outcome(result.finding), *species]
    patient = _patient(result.patient, subject.patient_code if subject else "", subject)
    resources = [report, *observed, *retracted, _specimen(slide, report), patient]
    by_id = bundle_type == TRANSACTION and _may_be_held_by_id(slide)
    return _bundle(slide.site, resources, bundle_type, by_id=by_id)


def response(bundle: Json, name: str) -> JsonResponse:
    return JsonResponse(
        bundle,
        json_dumps_params={"indent": 2, "ensure_ascii": False},
        content_type=MEDIA_TYPE,
        headers={"Content-Disposition": f'attachment; filename="{name}.fhir.json"'},
    )


def _may_be_held_by_id(slide: Slide) -> bool:
    """Release 0.3.0 sent results under their ids, and a search by identifier misses those."""
    later_keys = {"second_look", "other_readers"}
    return any(not later_keys & result.snapshot.keys() for result in slide.results.all())


def _ever_sent(slide: Slide) -> dict[str, Json]:
    sent = (observations.ever_sent(result) for result in slide.results.all())
    return {name: code for codes in sent for name, code in codes.items()}


def _conclusion(result: Result) -> list[str]:
    finding, notices = result.finding, [text for _tone, text in result_report.notices(result)]
    # Programs are told to look for this word at the start.
    if versions.standing(result.slide) != result and not notices[0].startswith("REPLACED"):
        notices.insert(0, "REPLACED")
    comments, note = result.comments, result.note
    is_reason = result.status != Result.Status.PRELIMINARY  # There, the note says who was told.
    return [
        *notices,
        _("Urgent") if finding.urgent else "",
        wording.headline(finding),
        wording.species(result.species, result.snapshot.get("species_stages")),
        *wording.details(finding),
        *wording.cautions(finding, result.snapshot),
        _("Comment: %(text)s") % {"text": comments} if comments else "",
        f"{note.get_kind_display()}: {note.text}" if is_reason and note and note.text else "",
    ]


def _report(
    slide: Slide, patient: Patient, code: str, collected_at: datetime | None, order: str | None
) -> Json:
    site = slide.site
    # The order is the requester's, so it is named by its number and not sent back.
    ordered = {"type": "ServiceRequest", "identifier": {"type": terms.PLACER, "value": order}}
    return {
        "resourceType": "DiagnosticReport",
        "id": _id(site, f"slide/{slide.pk}/report"),
        "identifier": [_identifier(site, "slide", code)],
        "basedOn": [ordered] if order else [],
        "category": [terms.LABORATORY_REPORT],
        "code": terms.MALARIA_SMEAR,
        "subject": _reference(_id(site, f"patient/{patient.pk}")),
        "specimen": [_reference(_id(site, f"slide/{slide.pk}"))],
        "effectiveDateTime": collected_at or slide.created_at,
        "performer": [{"display": site.name}],
    }


def _specimen(slide: Slide, report: Json) -> Json:
    sampled_at = report["effectiveDateTime"]
    return {
        "resourceType": "Specimen",
        "id": _id(slide.site, f"slide/{slide.pk}"),
        "accessionIdentifier": report["identifier"][0],
        "type": terms.BLOOD
        | {"text": _("Blood film") if report["code"] != terms.RAPID_TEST else ""},
        "subject": report["subject"],
        "receivedTime": slide.created_at,
        "request": report["basedOn"],
        "collection": {"collectedDateTime": None if sampled_at == slide.created_at else sampled_at},
    }


def _patient(patient: Patient, code: str, person: PatientIdentity | ResultSubject | None) -> Json:
    found: Json = {"resourceType": "Patient", "id": _id(patient.site, f"patient/{patient.pk}")}
    if person is None:
        return found
    born_on = person.born_on
    return found | {
        "identifier": [_identifier(patient.site, "patient", code)],
        "name": [{"text": person.name}],
        "gender": person.sex,
        # A date worked out from an age would match the wrong person in another register.
        "birthDate": f"{born_on.year:04}" if born_on and person.born_on_is_estimate else born_on,
    }


def _bundle(site: Site, resources: list[Json], bundle_type: str, *, by_id: bool = False) -> Json:
    label = {"meta": {"security": [terms.TEST_DATA]}} if site.is_demo else {}
    entries = []
    for each in resources:
        entry = {"fullUrl": f"urn:uuid:{each['id']}", "resource": each | label}
        if by_id and each["resourceType"] != "Patient":
            entry["request"] = {"method": "PUT", "url": f"{each['resourceType']}/{each['id']}"}
        elif bundle_type != COLLECTION:
            entry |= _conditional(site, each | label)
        entries.append(entry)
    bundle = {"resourceType": "Bundle", **label, "type": bundle_type, "timestamp": timezone.now()}
    pruned: Json = _without_empties(bundle | {"entry": entries})
    return pruned


def _conditional(site: Site, resource: Json) -> Json:
    """Have the server find a resource by an identifier: many refuse an id that a client chose."""
    own = {"system": f"urn:uuid:{_id(site, 'resources')}", "value": resource["id"]}
    kind, identifiers = resource["resourceType"], [*resource.get("identifier", []), own]
    if kind == "Patient":
        # Only ever created. The receiver's own record may be newer than this report, and fuller.
        request = {"method": "POST", "url": kind, "ifNoneExist": _search(identifiers[0])}
    else:
        request = {"method": "PUT", "url": f"{kind}?{_search(own)}"}
    return {"resource": resource | {"id": None, "identifier": identifiers}, "request": request}


def _search(identifier: Json) -> str:
    value = re.sub(r"[\\|,$]", r"\\\g<0>", identifier["value"])  # These are FHIR's separators.
    return f"identifier={identifier['system']}|{quote(value, safe='')}"


def _without_empties(value: Any) -> Any:
    """Drop nulls and empty strings, lists and objects at every depth: FHIR allows none."""
    empty: tuple[Any, ...] = (None, "", [], {})
    if isinstance(value, dict):
        pruned = {name: _without_empties(each) for name, each in value.items()}
        return {name: each for name, each in pruned.items() if each not in empty}
    if isinstance(value, list):
        return [each for each in map(_without_empties, value) if each not in empty]
    return value


def _id(site: Site, name: str) -> str:
    """An id that is the same in every export, and unlike a namesake site's on another server."""
    founded = site.created_at.astimezone(UTC).isoformat(timespec="seconds")
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"smearlab:{site.code}/{founded}/{name}"))


def _identifier(site: Site, kind: str, code: str) -> Json:
    system = f"urn:uuid:{_id(site, f'{kind}-codes')}"
    return {"system": system, "value": code, "assigner": {"display": site.name}}


def _reference(resource_id: str) -> Json:
    return {"reference": f"urn:uuid:{resource_id}"}
