INPUTS = {("post", "api-requests"): {"name": "Ama Mensah"}}
OPEN_TO = {
    "anyone": """
        capture-app capture-manifest capture-worker capture-pair
    """,
    "signed in": """
        home load-demo slide-scan-short
    """,
    "microscopist": """
        slide-scan drawn-film capture-slides capture slides slide slide-edit slide-move
        slide-withdraw field-retry field-move patients patient patient-edit repeats repeat-notice
        repeat-dismiss api-repeats api-dismiss-repeat api-patient-list api-patient-detail
        api-slide-list api-slide-detail api-slide-move api-slide-withdraw capture-check
        today new-request request-suggestions slide-label api-requests api-today paper
        slide-rapid-test
        slide-restore api-slide-restore
    """,
    "reviewer": """
        slide-void api-slide-void
    """,
    "admin": """
        patient-erase
    """,
}
