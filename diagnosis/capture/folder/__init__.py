"""`smearlab upload`: sends what a camera writes to a folder, through the API."""
