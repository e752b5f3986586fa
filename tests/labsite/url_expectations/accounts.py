OPEN_TO = {
    "anyone": """
        healthz metrics set-language sign-in sign-out setup set-password
    """,
    "signed in": """
        account change-name change-password revoke-token api-viewer api-schema api-me api-token
        api-unknown
    """,
    "microscopist or network admin": """
        clock
    """,
    "admin or network admin": """
        site-people site-add-person site-person site-settings site-remove-person
        site-bring-back site-password-link site-revoke-token site-status
    """,
    "network admin": """
        backups recovery-sheet network network-status
    """,
}
