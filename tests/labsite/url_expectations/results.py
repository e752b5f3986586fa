OPEN_TO = {
    "microscopist": """
        result result-example result-pdf api-result-list api-result-detail api-result-pdf
    """,
    "reviewer": """
        slide-amend slide-call-off api-slide-reopen api-slide-call-off-amendment
    """,
}
