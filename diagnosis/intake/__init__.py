"""Taking in patients, slides and photos, and correcting how they were filed."""
