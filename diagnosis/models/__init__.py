from diagnosis.models.bundles import BundlePin, BundleVersion
from diagnosis.models.fields import Analysis, Field, Rejection, UploadKey
from diagnosis.models.patients import Patient, PatientIdentity
from diagnosis.models.readings import Edit, Label, Reading, Species, Stage, Verdict
from diagnosis.models.results import Outcome, Result
from diagnosis.models.slides import Note, Slide
from diagnosis.models.staging import Batch

__all__ = [
    "Analysis",
    "Batch",
    "BundlePin",
    "BundleVersion",
    "Edit",
    "Field",
    "Label",
    "Note",
    "Outcome",
    "Patient",
    "PatientIdentity",
    "Reading",
    "Rejection",
    "Result",
    "Slide",
    "Species",
    "Stage",
    "UploadKey",
    "Verdict",
]
