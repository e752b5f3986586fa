"""Reports and exports: FHIR, DHIS2 and CSV."""
