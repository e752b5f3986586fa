# It goes with the patient's identity, to which it is tied.
DELETED_BY_RECEIVER = "diagnosis.ResultSubject"
KEPT = {
    "diagnosis.Result": {"figures": "printed"},
    "diagnosis.Delivery": {},
}
