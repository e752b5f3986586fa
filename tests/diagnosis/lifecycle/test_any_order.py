"""People do every operation in any order, on real records, and nothing is lost.

For a long run with new choices, set TEST_LAB_DAYS to the number of days of work to try.
"""

import itertools
import os
import random
from collections import Counter
from contextlib import suppress
from copy import deepcopy

from django.core.exceptions import PermissionDenied
from django.db import transaction
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from diagnosis.analysis import crops, jobs
from diagnosis.api.review_serializers import review_of
from diagnosis.exceptions import Refused
from diagnosis.intake import details, photos, refiling, register, today
from diagnosis.models import Delivery, Field, Note, Patient, Result, Slide
from diagnosis.patients import erasure
from diagnosis.patients.details import update_patient
from diagnosis.referrals import operations as referrals
from diagnosis.referrals.models import Referral
from diagnosis.results import amendments, delivery, report, signing
from diagnosis.review import leases, queue, readings
from diagnosis.vision.analysis import INFECTED, UNINFECTED, WHITE_CELL, Analysis, Cell
from labsite.accounts import people
from labsite.models import Role, Site
from tests.diagnosis import lab
from tests.diagnosis.lifecycle import ledger
from tests.diagnosis.lifecycle.ledger import Glass, Sheet
from tests.diagnosis.lifecycle.shown import Viewer

LONG_RUN = int(os.environ.get("TEST_LAB_DAYS", 0))
NAMES = {"P-101": "Zawadi", "P-202": "Ousmane", "P-303": "Mercy"}
QUEUED = ("open", "second", "third")
NOTHING = {"fields": 0, "white_cells": 0, "asexual": 0, "gametocytes": 0}


def thick(asexual=0, white_cells=0, fields=10, gametocytes=0):
    return {name: value for name, value in locals().items() if name in NOTHING}


def thin(asexual, red_cells, gametocytes=0):
    return {"red_cells": red_cells, "asexual": asexual, "gametocytes": gametocytes}


# Clear, light, heavy, and just either side of the urgent limit.
THICK = st.sampled_from(
    [
        *[thick(fields=100), thick(), thick(12, 500), thick(14, 500, gametocytes=1)],
        *[thick(0, 500, gametocytes=5), thick(3500, 200), thick(6000, 200), thick(6500, 200)],
        *[thick(10_000, 200), thick(3), None],
    ]
)
THIN = st.sampled_from(
    [thin(0, 5000), thin(1, 31), thin(4, 2000), thin(48, 1000), thin(150, 1000), thin(0, 20, 1)]
)
SPECIES = st.sampled_from([["falciparum"], ["undetermined"], ["knowlesi"], ["falciparum", "vivax"]])
MARK = st.sampled_from([ledger.PARASITE, ledger.DISMISSED, ledger.UNSURE, ledger.GAMETOCYTE])
FILM = st.sampled_from(["thin", "thick"])
PATIENT = st.sampled_from(list(NAMES))
# These choose among the slides, the people or the photos that there are at the time.
ANY = st.integers(0, 11)
SOMETIMES = st.sampled_from([False, False, False, True])


class Day(RuleBasedStateMachine):
    """Each rule tries an operation, and writes in the ledger only what was not refused."""

    def __init__(self, site, staff, admin, expert, viewer, done):
        super().__init__()
        self.site, self.staff, self.admin, self.expert = site, staff, admin, expert
        self.viewer, self.done = viewer, done
        self.glasses, self.erased = [], set()
        self.numbers, self.printed, self.exported = itertools.count(1), {}, []
        self.transaction = transaction.atomic()
        self.transaction.__enter__()

    def teardown(self):
        transaction.set_rollback(True)
        self.transaction.__exit__(None, None, None)

    @initialize(second_reader=st.booleans(), film=FILM)
    def begin(self, second_reader, film):
        self.require_second_reader(second_reader)
        for code, name in NAMES.items():
            update_patient(register.register_patient(self.site, code), self.admin, name=name)
        self.request(0, "P-101")
        self.request(0, "P-202")
        self.add_photo(0, 0, film, 2)

    # Requests, photos and corrections.

    def request(self, who, patient):
        code = f"S-{next(self.numbers)}00"
        slide = register.register_slide(self.site, patient, code, self.person(who))
        self.glasses.append(Glass(slide.pk, code, patient))

    @rule(which=ANY, who=ANY, film=FILM, suspects=st.integers(0, 2))
    def add_photo(self, which, who, film, suspects):
        glass = self.glass(which)
        codes = {"patient": glass.patient, "slide": glass.code}
        data = lab.photo(next(self.numbers), red_cells=40)
        if receipt := self.attempt(
            photos.receive, self.site, self.person(who), **codes, data=data, film=film
        ):
            glass.photos[receipt.field.pk] = film
            analyse(receipt.field, suspects)

    @rule(which=ANY, who=ANY, photo=ANY)
    def change_film(self, which, who, photo):
        glass = self.glass(which, fields_total__gt=0)
        if not (pk := pick(glass.photos, photo)):
            return
        film = "thin" if glass.photos[pk] == "thick" else "thick"
        if self.attempt(jobs.change_film, Field.objects.get(pk=pk), self.person(who), film):
            dropped = [cell for cell in glass.first.marked(*ledger.SEEN) if cell[0] == pk]
            assert {glass.first.authors[cell] for cell in dropped} <= {self.person(who).pk}
            glass.photos[pk] = film
            for sheet in glass.sheets():
                sheet.forget(pk)
            for each in self.glasses:
                each.away.pop(pk, None)
            analyse(Field.objects.get(pk=pk), 1)

    @rule(which=ANY, to=ANY, who=ANY, photo=ANY)
    def move_photo(self, which, to, who, photo):
        source, target = pick(self.glasses, which), self.glass(to)
        pk, codes = pick(source.photos, photo), {"patient": target.patient, "slide": target.code}
        if pk and self.attempt(
            refiling.move_field, Field.objects.get(pk=pk), self.person(who), **codes, reason="Mix"
        ):
            refile(pk, source, target)

    @rule(which=ANY, who=ANY, patient=PATIENT)
    def move_slide(self, which, who, patient):
        glass = self.glass(which)
        if patient not in self.erased and self.on(
            refiling.move_slide, glass, who, patient=patient, reason=self.words(glass)
        ):
            glass.patient, glass.signers = patient, set()

    @rule(which=ANY, who=ANY, white=st.sampled_from([4000, 8000, 16_000]))
    def enter_blood_count(self, which, who, white):
        glass = self.glass(which)
        if self.on(details.update_slide, glass, who, white_cells_per_ul=white):
            glass.white_cells_per_ul = white

    @rule(which=ANY, who=ANY, per_ul=st.sampled_from([None, 900, 300_000]))
    def state_thick_film(self, which, who, per_ul):
        glass, stated = self.glass(which), {"stated": "seen", "stated_per_ul": per_ul}
        if self.on(details.state_thick_film, glass, who, **stated):
            totals = (glass.first.thick or NOTHING) | stated
            glass.first.thick = {name: n for name, n in totals.items() if n is not None}

    @rule(which=ANY, who=ANY)
    def withdraw_or_restore(self, which, who):
        glass = self.glass(which, fields_total=0, result=None)
        if self.on(refiling.restore_slide, glass, who):
            return
        if self.on(refiling.withdraw_slide, glass, who, reason="Empty"):
            assert not any([glass.photos, glass.first.thick, glass.first.thin, glass.first.comment])

    @rule(which=ANY, who=ANY, patient=PATIENT | st.just(""))
    def void(self, which, who, patient):
        glass = self.glass(which, results__isnull=False)
        if patient in self.erased or not (
            right := self.on(refiling.void_slide, glass, who, reason="Swapped", patient=patient)
        ):
            return
        glass.is_call_owed, glass.signed, old = True, None, glass.first
        if not patient:
            return self.request(who, glass.patient)
        sheet = Sheet(old.thick, old.thin, old.species, old.comment)
        self.glasses.append(Glass(right.pk, glass.code, patient, first=sheet))
        for pk in list(glass.photos):
            refile(pk, glass, self.glasses[-1])

    @rule(patient=PATIENT, really=SOMETIMES)
    def erase(self, patient, really):
        if not really or self.erased:
            return
        self.attempt(erasure.erase, Patient.objects.get(identity__code=patient), self.admin)
        self.erased.add(patient)
        for glass in self.glasses:
            if glass.patient == patient:
                glass.photos, glass.is_call_owed = {}, False
            for sheet in filter(None, [*glass.sheets(), glass.signed]):
                sheet.comment = sheet.comment.replace(NAMES[patient], "[…]")
        self.printed = {
            pk: (figures, None if NAMES[patient] in repr(printed) else printed)
            for pk, (figures, printed) in self.printed.items()
        }
        self.request(0, next(code for code in NAMES if code != patient))

    # Reading.

    @rule(which=ANY, who=ANY, totals=THICK, stays=SOMETIMES, undoes=SOMETIMES)
    def count_thick_film(self, which, who, totals, stays, undoes):
        if opened := self.open(which, who):
            glass, reading, user, sheet = opened
            stated = {k: v for k, v in (sheet.thick or {}).items() if k not in NOTHING}
            totals = totals and totals | stated
            key = lab.act(reading, user, "thick_count", count=totals)
            if undoes:
                lab.act(reading, user, "undo", of=key)
            else:
                sheet.thick = totals
            self.leave(glass, user, stays)

    @rule(which=ANY, who=ANY, totals=THIN)
    def count_thin_film_and_hand_over(self, which, who, totals):
        if opened := self.open(which, who):
            glass, reading, user, sheet = opened
            lab.act(reading, user, "manual_count", count=totals)
            sheet.thin = totals
            self.attempt(readings.hand_over, reading, user)
            self.leave(glass, user)

    @rule(which=ANY, who=ANY, species=SPECIES, comments=st.booleans())
    def name_species_and_comment(self, which, who, species, comments):
        if opened := self.open(which, who):
            glass, reading, user, sheet = opened
            lab.act(reading, user, "species", species=species)
            sheet.species = species
            if comments:
                sheet.comment = self.words(glass)
                lab.act(reading, user, "comment", text=sheet.comment)
            self.leave(glass, user)

    @rule(which=ANY, who=ANY, photo=ANY, mark=MARK, was_missed=st.booleans())
    def mark_cell(self, which, who, photo, mark, was_missed):
        if opened := self.open(which, who):
            glass, reading, user, sheet = opened
            if pk := pick(glass.photos, photo):
                key = "amissed" if was_missed or glass.photos[pk] == "thick" else "0"
                with suppress(Refused):
                    self.mark(reading, user, sheet, (pk, key), mark)
            self.leave(glass, user)

    @rule(which=ANY, who=ANY, photo=ANY)
    def reject_photo_or_take_it_back(self, which, who, photo):
        if opened := self.open(which, who):
            glass, reading, user, sheet = opened
            if pk := pick(glass.photos, photo):
                name = "" if pk in sheet.rejected else "rejected"
                if self.attempt(
                    lab.act, reading, user, "verdict", field=pk, name=name, reason="other"
                ):
                    sheet.rejected ^= {pk}
            self.leave(glass, user)

    @rule(which=ANY, who=ANY)
    def send_preliminary(self, which, who):
        if opened := self.open(which, who):
            glass, reading, user, sheet = opened
            seen = lab.as_seen(reading)
            if result := self.attempt(signing.send_preliminary, reading, user, **seen, told="Ward"):
                assert result.urgent == glass.is_urgent(sheet)
                self.release(glass, result, is_told=True)
            self.leave(glass, user)

    @rule(which=ANY, who=ANY, mark=MARK, choice=ANY, tells=SOMETIMES)
    def sign(self, which, who, mark, choice, tells):
        if not (opened := self.open(which, who)):
            return
        glass, reading, user, sheet = opened
        for ref in lab.undecided(reading):
            pk, key = ref.split(":")
            with suppress(Refused):
                self.mark(reading, user, sheet, (int(pk), key), mark)
        if not sheet.species:
            sheet.species = ["falciparum"]
            lab.act(reading, user, "species", species=sheet.species)
        review = review_of(reading)
        offered = [each["id"] for each in review["count_choices"]]
        answers = {
            "count": pick(offered, choice) or "",
            "gametocytes_seen": review["finding"]["has_gametocytes"],
            "reason": "Read again",
            "told": "Ward" if tells and glass.counts(sheet) else "",
        }
        before = self.slide(glass).result_id
        if self.attempt(sign, reading, user, **answers):
            assert not {c for c in sheet.marked(ledger.PROPOSED) if c[0] not in sheet.rejected}
            sheet.chosen, sheet.is_signed = answers["count"], True
            sheet.species = sheet.species if glass.counts(sheet) else []
            glass.signers.add(user.pk)
            slide = self.slide(glass)
            if slide.result_id != before:
                self.follow_result(
                    glass, slide.result, glass.first if reading.kind == "second" else sheet
                )
            if slide.result_id != before or answers["told"]:
                self.release(glass, slide.results.latest("version"), is_told=bool(answers["told"]))
        self.leave(glass, user)

    @rule(which=ANY, who=ANY, counts=st.lists(THICK, min_size=1, max_size=3), mark=MARK)
    def read_in_turn(self, which, who, counts, mark):
        """Most slides go straight through, which single steps would seldom do."""
        for totals in counts:
            self.count_thick_film(which, who, totals, stays=False, undoes=False)
            self.sign(which, who, mark, who, tells=False)

    # After signing.

    @rule(which=ANY, who=ANY, stays=SOMETIMES)
    def amend(self, which, who, stays):
        glass = self.glass(which)
        if self.on(amendments.reopen, glass, who):
            self.leave(glass, self.person(who), stays)

    @rule(which=ANY, who=ANY, discards=SOMETIMES)
    def keep_signed_result(self, which, who, discards):
        glass = self.glass(which, state="open", amendment_cause="requested")
        if not self.on(amendments.call_off, glass, who, discard_parasites=discards):
            return
        now, signed = glass.first, glass.signed
        if not discards:
            assert now.marked(*ledger.SEEN) <= signed.marked(*ledger.SEEN)
            for name in ("thick", "thin", "comment", "species"):
                assert not getattr(now, name) or getattr(now, name) == getattr(signed, name)
        glass.first = deepcopy(signed)

    @rule(which=ANY, who=ANY)
    def tell_ward(self, which, who):
        glass = pick(self.glasses, which)
        result = Result.objects.standing().filter(slide=glass.pk).first()
        if result and self.attempt(delivery.record_call, result, self.person(who), "Dr Sow"):
            glass.is_call_owed = False

    @rule(which=ANY, who=ANY, role=st.sampled_from([Role.REVIEWER, Role.MICROSCOPIST]))
    def refer(self, which, who, role):
        membership = self.expert.memberships.get()
        people.change_role(membership, role, actor=None)
        self.on(referrals.refer, self.glass(which), who, recipient=membership.pk, question="?")

    @rule(required=st.booleans())
    def require_second_reader(self, required):
        Site.objects.filter(pk=self.site.pk).update(second_reader=required)

    @rule()
    def leases_run_out(self):
        Slide.objects.update(lease_holder=None, lease_expires_at=None)

    # What must hold.

    @invariant()
    def work_is_still_there_and_urgent_counts_come_first(self):
        microscopist = self.staff[-1]
        first = {slide.pk for slide in queue.entries(self.site, microscopist) if slide.rank == 0}
        urgent = {slide.pk for slide in today.work(self.site, microscopist).urgent_slides}
        for glass in self.glasses:
            slide, sheet = self.slide(glass), glass.first
            assert set(slide.fields.values_list("pk", flat=True)) == set(glass.photos)
            if slide.state not in QUEUED:
                continue
            self.done[f"state {slide.state}"] += 1
            if slide.state != "open":
                assert slide.pk in first or not glass.is_surely_urgent(sheet)
                self.check_urgent_reading_is_listed(glass, slide)
                continue
            assert slide.pk in first & urgent or not glass.is_surely_urgent(sheet)
            if reading := slide.readings.filter(kind="first", round=slide.round).first():
                check_reading(reading, sheet)
            else:
                assert sheet == Sheet()

    def check_urgent_reading_is_listed(self, glass, slide):
        was_told = glass.released and glass.released[1]
        if glass.is_surely_urgent(glass.first) and not was_told:
            waiting = delivery.urgent_readings(self.site, self.staff[-1])
            assert slide.pk in [each.slide_id for each in waiting]

    @invariant()
    def calls_that_are_owed_are_listed(self):
        listed = Delivery.objects.to_call().values_list("result__slide", flat=True)
        assert sorted(listed) == [glass.pk for glass in self.glasses if glass.is_call_owed]

    @invariant()
    def no_referral_waits_in_vain(self):
        waiting = Referral.objects.filter(ended_at=None)
        assert set(waiting) == set(Referral.objects.shared_with(self.expert))
        assert not waiting.filter(slide__state="void")

    @invariant()
    def an_erased_name_is_gone(self):
        for patient in self.erased:
            assert not Note.objects.filter(text__contains=NAMES[patient])

    @invariant()
    def signed_results_never_change(self):
        for result in Result.objects.for_printing():
            printed = {**report.describe(result), "notices": None}
            figures = (result.figures, result.species, result.patient_id, result.signer_id)
            first_figures, first_printed = self.printed.get(result.pk, (figures, None))
            assert (figures, printed) == (first_figures, first_printed or printed)
            self.printed[result.pk] = figures, printed

    @invariant()
    def page_register_csv_month_and_fhir_agree(self):
        slides = list(Slide.objects.select_related("result"))
        seen = [(slide.result_id, slide.state, slide.code) for slide in slides if slide.result]
        if seen == self.exported:
            return
        said = {}
        for slide in slides:
            if result := slide.result:
                said[slide] = result.outcome, result.per_ul or None, result.urgent
                if (result.pk, slide.state, slide.code) not in self.exported:
                    assert self.viewer.in_page(result) == self.viewer.in_fhir(result) == said[slide]
        assert self.viewer.register() == {slide.pk: figures for slide, figures in said.items()}
        rows = self.viewer.csv()
        assert rows.keys() == {slide.code for slide in said}
        for slide, figures in said.items():
            assert rows[slide.code] == (None if slide.state in QUEUED[1:] else figures)
        outcomes = Counter(figures[0] for figures in said.values() if figures[0] != "none_seen")
        assert self.viewer.month() == outcomes + Counter(tested=len(said))
        self.exported = seen

    def follow_result(self, glass, result, sheet):
        """Check a new result against the sheet that decided it, and against the other readers'."""
        self.done["result by " + result.reading.kind] += 1
        page, finding, counts = self.viewer.page(result), result.finding, glass.counts(sheet)
        assert result.subject.patient_code == glass.patient
        assert {result.signer_id, result.cosigner_id or result.signer_id} <= glass.signers
        assert (result.outcome == "positive") == bool(counts)
        assert result.outcome != "none_seen" or not glass.has_doubt(sheet)
        assert result.species == sheet.species

        # Each count is printed whole, and only its reader's choice overrules one.
        own = {count.id: count for count in finding.counts if not count.by_second_reader}
        for name, count in counts.items():
            assert (own[name].asexual, own[name].per_ul) == (count.asexual, count.per_ul)
            assert not count.per_ul or f"{count.per_ul:,}" in page
        densities = {name: count.per_ul for name, count in counts.items() if count.per_ul}
        overruled = [name for name in densities if own[name].overruled]
        assert sheet.chosen or not overruled
        for name in overruled:
            low, high = sorted([densities[name], densities[sheet.chosen]])
            assert high > 2 * low
        if densities:
            assert result.per_ul in (
                [densities[sheet.chosen]] if sheet.chosen else densities.values()
            )
            assert sheet.chosen or max(densities.values()) < 50 * result.per_ul
        assert finding.has_gametocytes or not any(count.gametocytes for count in counts.values())

        others = [glass.first, *(glass.blind[key] for key in glass.unreported)]
        others = [other for other in others if other is not sheet]
        if glass.is_urgent(sheet, overruled):
            assert result.urgent
        elif result.urgent:
            assert any(count.by_second_reader for count in finding.counts)
        for each in [sheet, *others]:
            assert each.comment in page
        for other in others:
            drops_parasites = glass.counts(other) and result.outcome != "positive"
            drops_doubt = glass.has_doubt(other) and result.outcome == "none_seen"
            if drops_parasites or drops_doubt or glass.is_surely_urgent(other) > result.urgent:
                self.done["reader overruled"] += 1
                assert "Another reader" in page
        glass.first, glass.signed, glass.unreported = deepcopy(sheet), deepcopy(sheet), set()

    def release(self, glass, result, is_told):
        """Work out whether the ward must be told of a new version."""
        now = result.outcome == "positive", result.urgent, set(result.species)
        changed = glass.released not in (None, now)
        glass.is_call_owed = (glass.is_call_owed or result.urgent or changed) and not is_told
        glass.released = now

    # The means.

    def person(self, who):
        return pick(self.staff, who)

    def glass(self, which, **likely):
        """A slide that is neither void nor erased. Mostly it is one that matches `likely`."""
        live = Slide.objects.exclude(state="void").filter(patient__identity__isnull=False)
        fitting = list(live.filter(**likely)) if which < 10 else []
        ids = {slide.pk for slide in fitting or live}
        return pick([glass for glass in self.glasses if glass.pk in ids], which)

    def slide(self, glass):
        return Slide.objects.get(pk=glass.pk)

    def words(self, glass):
        return f"{NAMES[glass.patient]} has sign {next(self.numbers)}."

    def attempt(self, operation, *arguments, **options):
        """The operation's answer or True, and None if it was refused."""
        try:
            answer = operation(*arguments, **options)
        except (Refused, PermissionDenied):
            return None
        self.done[operation.__name__] += 1
        return answer or True

    def on(self, operation, glass, who, **options):
        return self.attempt(operation, self.slide(glass), self.person(who), **options)

    def open(self, which, who):
        """Open a slide for this person or, if they may not have it, for the next who may."""
        glass = self.glass(which, state__in=QUEUED)
        if self.slide(glass).state == "signed":
            self.on(amendments.reopen, glass, who)
        for turn in range(who, who + len(self.staff)):
            if reading := self.on(readings.open_slide, glass, turn):
                user, sheet = self.person(turn), glass.first
                if reading.kind != "first":
                    glass.unreported.add(key := (reading.kind, user.username))
                    sheet = glass.blind.setdefault(key, Sheet())
                sheet.is_signed = False
                check_reading(lab.fresh(reading), sheet)
                return glass, reading, user, sheet
        self.leases_run_out()
        return None

    def leave(self, glass, user, stays=False):
        if not stays:
            leases.release(self.slide(glass), user)

    def mark(self, reading, user, sheet, cell, mark):
        pk, key = cell
        name = {ledger.UNSURE: "unsure", ledger.DISMISSED: "uninfected"}.get(mark, "infected")
        label = {"name": name, "stage": "gametocyte" if mark == ledger.GAMETOCYTE else ""}
        if key.startswith("a") and cell not in sheet.marks:
            lab.act(reading, user, "add", cell=f"{pk}:{key}", box=[0, 100, 12, 112], **label)
        else:
            lab.act(reading, user, "label", cells=[f"{pk}:{key}"], **label)
        is_proposal = user == self.staff[-1] and mark != ledger.DISMISSED
        sheet.marks[cell] = ledger.PROPOSED if is_proposal else mark
        sheet.authors[cell] = user.pk


def pick(choices, number):
    return list(choices)[number % len(choices)] if choices else None


def sign(reading, user, **answers):
    """Sign, and insist if asked whether to overrule the other readers."""
    try:
        return lab.sign(reading, user, **answers)
    except Refused as refusal:
        if refusal.code != "readers_differ":
            raise
    return lab.sign(reading, user, **answers, overrule_readers=True)


def analyse(field, suspects):
    """Give a waiting photo its suspects, and the ledger's number of reference cells."""
    cells = ledger.REFERENCE_CELLS[field.film]
    rest = [WHITE_CELL] * cells if field.film == "thick" else [UNINFECTED] * (cells - suspects)
    found = tuple(
        Cell((n % 12 * 12, n // 12 * 12, n % 12 * 12 + 10, n // 12 * 12 + 10), name, *[score] * 3)
        for n, name in enumerate([INFECTED] * suspects + rest)
        for score in [0.97 if name == INFECTED else 0.0]
    )
    bundle = lab.bundle(field.film)
    analysis = Analysis(field.width, field.height, bundle.name, found, ())
    jobs.store_analysis(field, crops.open_picture(field), analysis, bundle)


def refile(photo, source, target):
    """What was seen in a photo goes with it, for the new slide's reviewer to decide."""
    seen = [cell for cell in source.first.marked(*ledger.SEEN) if cell[0] == photo]
    target.photos[photo] = source.photos.pop(photo)
    said = [(sheet, sheet.forget(photo)) for sheet in source.sheets()]
    source.away[photo] = [(sheet, part) for sheet, part in said[1:] if sheet.is_signed]
    for sheet, part in target.away.pop(photo, []):
        sheet.marks |= part.marks
        sheet.rejected |= part.rejected
    target.first.marks |= dict.fromkeys(seen, ledger.PROPOSED)
    target.first.authors |= {cell: source.first.authors[cell] for cell in seen}


def check_reading(reading, sheet):
    """The reading holds all that is on the sheet."""
    comment = reading.comment.text if reading.comment else ""
    written = reading.thick_count, reading.manual_count, reading.species, comment
    assert written == (sheet.thick, sheet.thin, sheet.species, sheet.comment)
    state = lab.state(reading)
    cells = [cell for each in state.fields.values() for cell in each.notable.values()]
    confirmed = {(cell.field_id, cell.key) for cell in cells if cell.is_parasite}
    assert confirmed == sheet.marked(ledger.PARASITE, ledger.GAMETOCYTE)
    unsure = {(cell.field_id, cell.key) for cell in cells if cell.is_unsure}
    assert unsure == sheet.marked(ledger.UNSURE)
    asked = {(cell.field_id, cell.key) for cell in state.undecided}
    assert asked >= {
        cell for cell in sheet.marked(ledger.PROPOSED) if cell[0] not in sheet.rejected
    }


def test_nothing_is_lost_whatever_the_order(site, readers, microscopist, admin, expert, client_for):
    viewer, done = Viewer(site, client_for(microscopist), client_for(admin)), Counter()

    @seed(random.getrandbits(32) if LONG_RUN else 1)
    def day():
        return Day(site, [*readers, microscopist], admin, expert, viewer, done)

    options = settings(
        max_examples=LONG_RUN or 7,
        stateful_step_count=40,
        suppress_health_check=list(HealthCheck),
        # Shrinking a failure would take many minutes.
        phases=[Phase.generate],
    )
    run_state_machine_as_test(day, settings=options)
    print(sorted(done.items()))  # With -s, this shows what the run reached.
    assert done["result by first"] >= 3
    assert done["state second"]
