DELETED = "continual.CellFeatures"
KEPT = {
    "diagnosis.SlideCall": {"figures": "film strong_cells"},
    "diagnosis.ReferenceResult": {},
}
