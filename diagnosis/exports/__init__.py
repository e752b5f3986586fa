"""Results for other systems: FHIR, DHIS2 and spreadsheets."""
