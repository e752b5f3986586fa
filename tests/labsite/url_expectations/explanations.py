OPEN_TO = {
    # It answers only for the cells that the caller may see, which tests/xai covers.
    "signed in": "api-explanations",
    "microscopist": """
        api-field-explanations
    """,
}
