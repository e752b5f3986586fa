KEPT = {"referrals.Referral": {"figures": "species"}}
