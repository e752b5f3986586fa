OPEN_TO = {
    "microscopist": """
        queue queue-next bench bench-done bench-leave slide-open api-slide-review api-queue-list
        api-queue-next api-review-list api-review-detail api-review-act api-review-cells
        api-review-hand-over api-review-lease api-review-preliminary api-review-progress
        api-review-sign
    """,
}
