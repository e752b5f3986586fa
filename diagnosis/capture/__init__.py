"""Getting pictures from the microscope to the server: by a scan, as photos, or from a folder."""
