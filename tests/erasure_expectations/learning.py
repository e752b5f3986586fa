DELETED = "continual.CellFeatures"
