"""Getting photos from the microscope to the server: from a phone, or from a folder."""
