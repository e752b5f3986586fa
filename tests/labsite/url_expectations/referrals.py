from diagnosis.referrals import operations
from labsite.models import Membership, Site, User

# The recipient's endpoints find nothing for anyone else, which the referrals' own tests cover.
OPEN_TO = {
    "microscopist": """
        api-referral-list api-referral-detail api-received-referral-detail
        api-received-referral-image api-received-referral-answer
    """,
    "reviewer": """
        referrals slide-refer referral-withdraw referral-read referral-opinion referral-photo
        referral-preview referral-cell api-referral-recipients api-referral-withdraw
        api-referral-read
    """,
    "signed in": """
        api-received-referral-list
    """,
}
INPUTS = {}


def records(world):
    expert = Membership.objects.create(
        user=User.objects.create_user("expert"),
        site=Site.objects.create(code="reference", name="Reference laboratory"),
        role="reviewer",
        takes_referrals=True,
    )
    slide = world.result.slide
    INPUTS["post", "api-referral-list"] = {
        "site": None,
        "slide_id": slide.pk,
        "recipient": 0,
        "question": "?",
    }
    referral = operations.refer(slide, world.owner, recipient=expert.pk, question="Ovale?")
    return {"referrals|received|received-referrals": referral.pk}
