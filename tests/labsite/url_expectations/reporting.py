OPEN_TO = {
    "microscopist": """
        result-fhir quality practice practice-start practice-abandon practice-score
        api-slide-fhir api-result-fhir api-practice-list api-practice-abandon api-practice-next
    """,
    "reviewer": """
        cross-checks cross-check-start cross-check-give-back cross-check-done exports
        results-csv dhis2-json api-results-csv api-dhis2 api-cross-check-list
        api-cross-check-give-back api-cross-check-next
    """,
    "admin": """
        report report-csv dhis2-mapping api-site-report api-site-report-csv
    """,
}
