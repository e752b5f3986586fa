OPEN_TO = {
    "microscopist": """
        result-fhir quality practice practice-start practice-abandon practice-score
        api-slide-fhir api-result-fhir api-practice-list api-practice-abandon api-practice-next
        api-practice-scores stain-log api-stain-log-list register api-register
    """,
    "reviewer": """
        cross-checks cross-check-start cross-check-give-back cross-check-done exports
        results-csv dhis2-json api-results-csv api-dhis2 api-cross-check-list
        api-cross-check-give-back api-cross-check-next month api-month api-month-csv
        week api-week api-week-csv
    """,
    "admin": """
        report report-csv dhis2-mapping dhis2-mapping-file
        api-site-report api-site-report-csv district
    """,
    "network admin": "network-district",
    "signed in": "api-district api-district-csv",
}

STAIN_CHECK = {"day": "2026-01-01", "lot": "A", "buffer_ph": 7.2, "control": "good"}
INPUTS = {("post", "api-stain-log-list"): STAIN_CHECK}
