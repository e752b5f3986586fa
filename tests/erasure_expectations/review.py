KEPT = {
    "diagnosis.Reading": {"figures": "stages thick_count cached_totals"},
    "diagnosis.Reading_viewers": {},
}
