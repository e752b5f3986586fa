OPEN_TO = {
    "reviewer": """
        field-checks field-check-open field-check-offer field-check-open-slide field-check-done
        learning-slides-csv
    """,
    "reviewer or network admin": """
        learning
    """,
    "admin": """
        buffer learning-references learning-references-remove
    """,
    "admin or network admin": """
        bundle-pin bundle-unpin run-start run run-progress run-cancel run-override
        learning-details learning-answer learning-roll-back learning-study
        learning-report learning-report-json learning-report-csv learning-settings
    """,
    "network admin": """
        network-learning bundle-roll-back
    """,
}
