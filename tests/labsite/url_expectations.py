"""Who may open each URL, by its name. The walk fails for a URL that is not listed here."""


def _by_name(groups):
    return {name: who for who, names in groups.items() for name in names.split()}


# The least that gets past the door. Some pages then ask for more, such as a reviewer to sign,
# which their own tests cover. The network admin has no role at the site.
OPEN_TO = _by_name(
    {
        # Those that need a secret have tests of their own.
        "anyone": """
            healthz metrics set-language sign-in sign-out setup set-password capture-app
            capture-manifest capture-worker capture-pair
        """,
        "signed in": """
            home load-demo account change-name change-password revoke-token api-viewer api-schema
            api-me api-token api-unknown
        """,
        "microscopist": """
            queue queue-next bench bench-sheet bench-act bench-lease bench-sign bench-preliminary
            bench-leave bench-explanations upload upload-field upload-progress capture slides
            slide slide-open slide-edit slide-move slide-withdraw field-photo field-preview
            field-tiles field-retry field-move cell-crop result result-example result-pdf
            result-fhir patients patient repeats repeat-notice repeat-dismiss quality practice
            practice-start practice-abandon practice-score

            api-repeats api-dismiss-repeat api-patient-list api-patient-detail api-slide-list
            api-slide-detail api-slide-fhir api-slide-move api-slide-review api-slide-withdraw
            api-field-list api-field-detail api-field-crop api-field-image api-field-move
            api-field-preview api-field-retry api-field-explanations api-queue-list api-queue-next
            api-review-list api-review-detail api-review-act api-review-cells api-review-hand-over
            api-review-lease api-review-preliminary api-review-sign api-result-list
            api-result-detail api-result-fhir api-result-pdf api-practice-list
            api-practice-abandon api-practice-next
        """,
        "reviewer": """
            slide-amend slide-call-off cross-checks cross-check-start cross-check-give-back
            cross-check-done exports results-csv dhis2-json field-checks field-check-open
            field-check-offer field-check-open-slide field-check-done

            api-results-csv api-dhis2 api-slide-reopen api-slide-call-off-amendment
            api-cross-check-list api-cross-check-give-back api-cross-check-next
        """,
        "reviewer or network admin": "learning",
        "admin": """
            site-audit report report-csv dhis2-mapping import-patients patient-erase buffer

            api-site-report api-site-report-csv
        """,
        # These show no patient.
        "admin or network admin": """
            site-people site-add-person site-person site-settings site-remove-person
            site-password-link site-revoke-token site-status bundle-pin bundle-unpin run-start run
            run-progress run-cancel run-override learning-report learning-report-json
            learning-report-csv learning-settings
        """,
        "network admin": "network network-status network-learning bundle-roll-back",
    }
)

_ROLES = ["microscopist", "reviewer", "admin"]
LET_IN = {
    "anyone": {"anonymous", "outsider", *_ROLES, "network admin"},
    "signed in": {"outsider", *_ROLES, "network admin"},
    "network admin": {"network admin"},
}
for _rank, _role in enumerate(_ROLES):
    LET_IN[_role] = set(_ROLES[_rank:])
    LET_IN[f"{_role} or network admin"] = {*_ROLES[_rank:], "network admin"}
