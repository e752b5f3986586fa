OPEN_TO = {
    "microscopist": """
        bench-explanations api-field-explanations
    """,
}
