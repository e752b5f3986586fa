DELETED = "diagnosis.Footprint diagnosis.Overlap diagnosis.PhotoLandmarks"
