import re
from pathlib import Path

from labsite import audit

ROOT = Path(__file__).parents[3]


def test_every_action_that_the_code_records_has_plain_words():
    sources = [
        path.read_text()
        for package in ("labsite", "diagnosis", "continual", "xai", "worker")
        for path in (ROOT / package).rglob("*.py")
    ]
    recorded = set(re.findall(r'audit\.record\w*\(\s*"([\w.]+)"', "\n".join(sources)))
    assert len(recorded) > 30
    assert recorded - set(audit.ACTION_NAMES) == set()
