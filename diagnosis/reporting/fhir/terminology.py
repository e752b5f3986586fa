"""The codes in FHIR reports. docs/admin/exports.md says how each was checked."""

from typing import Any

from diagnosis.films import Film, Finding
from diagnosis.models import Outcome, Species
from diagnosis.models.results import RapidOutcome

Json = dict[str, Any]

LOINC = "http://loinc.org"
SNOMED = "http://snomed.info/sct"
UCUM = "http://unitsofmeasure.org"
HL7 = "http://terminology.hl7.org/CodeSystem"
# Smearlab's own, for what has no standard code here.
OWN = "urn:uuid:6f0c2b0e-8d55-4f6b-9a37-51c1d7a4e2b9"


def concept(system: str, code: str, display: str) -> Json:
    return {"coding": [{"system": system, "code": code, "display": display}]}


def film(kind: Film) -> Json:
    """The code of an organism identified in this kind of film."""
    return concept(LOINC, *kind.loinc)


def own(code: str, text: str = "") -> Json:
    return {"coding": [{"system": OWN, "code": code}], "text": text}


MALARIA_SMEAR = concept(
    LOINC, "32700-7", "Microscopic observation [Identifier] in Blood by Malaria smear"
)
RAPID_TEST = concept(
    LOINC, "70569-9", "Plasmodium sp Ag [Identifier] in Blood by Rapid immunoassay"
)
PRESENCE = concept(LOINC, "51587-4", "Plasmodium sp [Presence] in Blood by Light microscopy")
INFECTED_PER_THOUSAND = concept(
    LOINC, "48427-9", "Erythrocytes.Plasmodium sp infected/1000 erythrocytes in Blood"
)
BLOOD = concept(SNOMED, "119297000", "Blood specimen")
LABORATORY_REPORT = concept(f"{HL7}/v2-0074", "LAB", "Laboratory")
LABORATORY = concept(f"{HL7}/observation-category", "laboratory", "Laboratory")
PLACER = concept(f"{HL7}/v2-0203", "PLAC", "Placer Identifier")
ABNORMAL = concept(f"{HL7}/v3-ObservationInterpretation", "A", "Abnormal")
CRITICAL = concept(f"{HL7}/v3-ObservationInterpretation", "AA", "Critical abnormal")
TEST_DATA = {"system": f"{HL7}/v3-ActReason", "code": "HTEST", "display": "test health data"}

OUTCOMES: dict[str, Json] = {
    Outcome.POSITIVE: concept(SNOMED, "260373001", "Detected"),
    Outcome.NONE_SEEN: concept(SNOMED, "260415000", "Not detected"),
    Outcome.INCONCLUSIVE: concept(SNOMED, "419984006", "Inconclusive"),
}
OUTCOMES |= {
    RapidOutcome.REACTIVE: OUTCOMES[Outcome.POSITIVE],
    RapidOutcome.NOT_REACTIVE: OUTCOMES[Outcome.NONE_SEEN],
    RapidOutcome.INVALID: OUTCOMES[Outcome.INCONCLUSIVE],
}
SPECIES: dict[str, Json] = {
    Species.FALCIPARUM: concept(SNOMED, "30020004", "Plasmodium falciparum"),
    Species.VIVAX: concept(SNOMED, "74746009", "Plasmodium vivax"),
    Species.OVALE: concept(SNOMED, "18508006", "Plasmodium ovale"),
    Species.MALARIAE: concept(SNOMED, "56395006", "Plasmodium malariae"),
    Species.KNOWLESI: concept(SNOMED, "49918008", "Plasmodium knowlesi"),
}


def outcome(finding: Finding) -> Json:
    """A receiver acts on the code alone, and a thin film alone must not pass for an all-clear."""
    is_unproven = finding.outcome == Outcome.NONE_SEEN and not finding.is_clear
    return OUTCOMES[Outcome.INCONCLUSIVE if is_unproven else finding.outcome]
