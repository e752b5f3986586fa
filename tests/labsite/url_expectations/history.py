OPEN_TO = {
    "microscopist": """
        slide-history api-slide-history
    """,
    "admin": """
        site-audit site-audit-csv api-audit api-audit-csv
    """,
}
