"""What each page and export says of a result: its outcome, density and urgency."""

import csv
import html
import io
import re
from collections import Counter

from django.urls import reverse
from django.utils import timezone
from django.utils.html import strip_tags

from tests.diagnosis.reporting.test_one_outcome import in_fhir, in_finding


class Viewer:
    """Looks as a microscopist, from whom no finding is kept, and exports as an admin."""

    def __init__(self, site, microscopist_client, admin_client):
        self.site, self.client, self.admin = site, microscopist_client, admin_client

    def page(self, result):
        """The text of the result's page."""
        page = self.client.get(reverse("result", args=[self.site.code, result.pk])).text
        main = re.search("(?s)<main.*</main>", page)[0]
        return " ".join(html.unescape(strip_tags(main.replace("<h2>", "|"))).split())

    def in_page(self, result):
        box = self.page(result).split("|")[1]
        outcome = {"Pos": "positive", "No ": "none_seen", "Inc": "inconclusive"}[box[:3]]
        per_ul = re.match(r"[^:]*?([\d,]+) parasites per µL(?! could)", box.replace("tion:", ""))
        return outcome, per_ul and int(per_ul[1].replace(",", "")), "Urgent" in box[:20]

    def in_fhir(self, result):
        return in_fhir(self.client.get(f"/api/v1/results/{result.pk}/fhir/"))

    def register(self):
        lines = self._report(self.client, "register", day=self._today).json()
        return {line["slide_id"]: in_finding(line["result"]) for line in lines if line["result"]}

    def csv(self):
        """By slide code. None for a row that is kept from the admin, who could read it blind."""
        reply = self._report(self.admin, "results-csv", start=self._today, end=self._today)
        return {
            row["slide"]: (row["outcome"], int(row["per_ul"] or 0) or None, row["urgent"] == "1")
            if row["status"] != "blinded"
            else None
            for row in csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig")))
        }

    def month(self):
        """How many slides were tested, positive and inconclusive."""
        table = self._report(self.admin, "month", month=f"{self._today:%Y-%m}").json()
        found = Counter()
        for cases in ("new", "follow_up"):
            for film in ("microscopy", "thin_only"):
                tests = table[cases]["groups"]["all"][film]
                found += {name: tests[name] for name in ("tested", "positive", "inconclusive")}
        return found

    @property
    def _today(self):
        return timezone.localdate(None, self.site.zone)

    def _report(self, client, name, **query):
        return client.get(f"/api/v1/reports/{name}/", {"site": self.site.code, **query})
