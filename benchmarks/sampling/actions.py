"""A scripted reviewer takes one composed slide from its request to its signature, in Chromium."""

import io
import secrets
from pathlib import Path
from unittest.mock import DEFAULT, patch

from PIL import Image
from playwright.sync_api import Locator, Page

from benchmarks.sampling import slides
from diagnosis.analysis import crops, jobs
from diagnosis.analysis.deployments import serving
from diagnosis.intake import photos
from diagnosis.models import Field, Result, Slide
from diagnosis.review import totals_cache
from labsite.models import User

DOUBLE_TAP_MS = 400
OPEN = ":is(.guess-yes, .guess-no, #suspect-cells .suspect)"


# The repeats of a photo stand for different fields.
@patch.multiple("diagnosis.analysis.overlaps", prepare=DEFAULT, note=DEFAULT)
def store(
    slide: Slide, composed: list[slides.Photo], user: User, **patched: object
) -> dict[str, bool]:
    """File the photos as the worker would, and say of each cell whether the model is right."""
    truth, first = {}, {}
    for photo in composed:
        film = photo.analysis.film
        if (original := first.get(photo.image)) is None:
            codes = {"patient": slide.patient.code, "slide": slide.code}
            original = photos.receive(slide.site, user, data=unique(photo.image), **codes).field
            first[photo.image] = field = original
        else:
            field = Field.objects.get(pk=original.pk)
            field.pk, field.fingerprint, field.status = None, secrets.token_hex(), "queued"
            field.number = slide.fields.count() + 1
            field.save()
        bundle = serving(slide.site_id, film).bundle
        jobs.store_analysis(field, crops.open_picture(field), photo.analysis, bundle)
        truth |= {f"{field.pk}:{index}": is_right for index, is_right in enumerate(photo.is_right)}
    return truth


def unique(path: Path) -> bytes:
    """A site takes each photo once, so change a few pixels of its corner."""
    with Image.open(path) as image, io.BytesIO() as saved:
        pixels = image.convert("RGB")
        pixels.paste(Image.frombytes("RGB", (4, 4), secrets.token_bytes(48)))
        pixels.save(saved, "JPEG", quality=95)
        return saved.getvalue()


class Reviewer:
    def __init__(self, page: Page, shots: Path | None) -> None:
        self.page, self.shots, self.actions, self.screens = page, shots, 0, 0

    def press(self, target: Locator) -> None:
        self.actions += 1
        target.click()

    def button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=name).first

    def look(self) -> None:
        self.screens += 1
        if self.shots:
            self.page.screenshot(path=self.shots / f"{self.screens}.png")

    def request(self, url: str, name: str) -> Slide:
        """Typing the name counts as one action."""
        self.page.goto(f"{url}/requests/new/")
        self.page.locator("[name=name]").fill(name)
        self.page.keyboard.press("Enter")
        self.actions += 2
        self.page.locator("#saved").wait_for()
        return Slide.objects.latest("pk")

    def review(self, url: str, slide: Slide, truth: dict[str, bool]) -> Result:
        self.page.goto(f"{url}/slides/{slide.pk}/")
        self.press(self.button("Review"))
        while self._has_page(slide):
            self.look()
            for tile in self.page.evaluate(ON_SCREEN, OPEN):
                if tile["shown"] != truth[tile["ref"]]:
                    self.press(self.page.locator(f'[data-ref="{tile["ref"]}"]'))
            self.page.wait_for_timeout(DOUBLE_TAP_MS)
            confirm = self.page.locator(".page-actions [aria-disabled=false]:visible")
            if self.page.locator(OPEN).count() and confirm.count():
                self.press(confirm)
        self.look()
        self.press(self.page.locator("#finish"))
        self.press(self.page.get_by_label("P. falciparum").first)
        self.look()
        self.press(self.page.locator("#sign-confirm"))
        return self._result(slide)

    def clear(self, url: str, slide: Slide) -> Result:
        self.page.goto(f"{url}/slides/{slide.pk}/")
        self.press(self.button("Read at the microscope"))
        self.page.locator("#save-state.saved").wait_for()
        self.press(self.page.locator("#none-seen"))
        self.page.locator("#sign-confirm[aria-disabled=false]").wait_for()
        self.look()
        self.press(self.page.locator("#sign-confirm"))
        return self._result(slide)

    def _has_page(self, slide: Slide) -> bool:
        self.page.locator("#save-state.saved").wait_for()
        self.page.wait_for_timeout(2 * DOUBLE_TAP_MS)
        if not totals_cache.load(slide.readings.get(), save_count=False).undecided:
            return False
        self.page.locator(f"{OPEN}[data-drawn]").first.wait_for()
        return True

    def _result(self, slide: Slide) -> Result:
        self.page.wait_for_url("**/results/*/")
        self.look()
        return slide.results.get()


# The tiles that confirming would decide, and whether each shows what the model called it.
ON_SCREEN = """(open) => {
  const view = document.getElementById("gallery").getBoundingClientRect();
  return [...document.querySelectorAll(open)].filter((tile) => {
    const box = tile.getBoundingClientRect();
    return Math.min(box.bottom, view.bottom) - Math.max(box.top, view.top) >= 0.7 * box.height;
  }).map((tile) => ({
    ref: tile.dataset.ref,
    shown: tile.matches(".guess-yes, #counted-cells .tile"),
  }));
}"""
