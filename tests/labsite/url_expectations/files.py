INPUTS = {("post", "api-field-film"): {"film": "thin"}}
OPEN_TO = {
    "microscopist": """
        field-photo field-preview field-thumbnail tiles cell-crop api-field-list api-field-detail
        api-field-crop api-field-image api-field-move api-field-preview api-field-retry
        api-field-film field field-film
    """,
    "admin": """
        import-patients
    """,
}
