from diagnosis.models.bundles import (
    BundleVersion,
    Deployment,
    MeasuredSensitivity,
    SiteAdapter,
)
from diagnosis.models.calls import BlindStudy, ReferenceResult, SlideCall
from diagnosis.models.fields import Analysis, Field, Rejection, UploadKey
from diagnosis.models.overlaps import Footprint, Overlap, PhotoLandmarks
from diagnosis.models.patients import Patient, PatientIdentity
from diagnosis.models.readings import Edit, Label, Reading, Species, Stage, StatedOutcome, Verdict
from diagnosis.models.results import Delivery, Outcome, Result, ResultSubject
from diagnosis.models.slides import Note, Slide
from diagnosis.models.staging import Batch

__all__ = [
    "Analysis",
    "Batch",
    "BlindStudy",
    "BundleVersion",
    "Delivery",
    "Deployment",
    "Edit",
    "Field",
    "Footprint",
    "Label",
    "MeasuredSensitivity",
    "Note",
    "Outcome",
    "Overlap",
    "Patient",
    "PatientIdentity",
    "PhotoLandmarks",
    "Reading",
    "ReferenceResult",
    "Rejection",
    "Result",
    "ResultSubject",
    "SiteAdapter",
    "Slide",
    "SlideCall",
    "Species",
    "Stage",
    "StatedOutcome",
    "UploadKey",
    "Verdict",
]
