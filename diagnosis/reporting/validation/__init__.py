"""The models' own calls of slides against a reference, counted by patient."""
