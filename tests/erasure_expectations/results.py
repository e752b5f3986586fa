# It goes with the patient's identity, to which it is tied.
DELETED_BY_RECEIVER = "diagnosis.ResultSubject"
KEPT = {
    "diagnosis.Result": {"figures": "density_from thick thin_inconclusive_because printed"},
    "diagnosis.Delivery": {},
}
