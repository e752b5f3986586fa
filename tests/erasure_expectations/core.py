DELETED = """
    diagnosis.PatientIdentity diagnosis.Field diagnosis.Analysis diagnosis.UploadKey diagnosis.Label
    diagnosis.Verdict diagnosis.Edit continual.FieldCheck continual.Score continual.Appearance
    xai.Explanation
"""
KEPT = {
    "diagnosis.Patient": {},
    "diagnosis.Slide": {"blanked": "code code_key requester ward order_number"},
    "diagnosis.Note": {"blanked": "text"},
    "diagnosis.Reading": {
        "blanked": "snapshot",
        "figures": "field_ids species manual_count finding",
    },
    "diagnosis.Result": {"blanked": "snapshot", "figures": "species figures"},
    "patients.Dismissal": {},
    "patients.Erasure": {"figures": "files"},
    "quality.Attempt": {},
    "quality.Comparison": {},
    "quality.CrossCheck": {},
}
