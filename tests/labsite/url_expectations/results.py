OPEN_TO = {
    "clinician": """
        results result result-example result-pdf api-result-list api-result-detail api-result-pdf
    """,
    "microscopist": """
        eyepiece eyepiece-next results-a4 results-slips results-delivered result-told
        api-result-told api-result-delivered api-result-a4 api-result-slips
    """,
    "reviewer": """
        reading-preliminary slide-amend slide-call-off api-slide-reopen api-slide-call-off-amendment
    """,
    "admin": "results-reclassified",
}
