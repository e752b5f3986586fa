"""What a result keeps of the readers whose figures it does not give.

Readers are blind to each other, so the signer has not seen their counts or comments. A count that
agrees can still make the result urgent. One that does not is printed as overruled.
"""

from django.db.models import Q
from django.utils.translation import gettext as _

from diagnosis import films
from diagnosis.exceptions import Conflict
from diagnosis.films import NONE_SEEN, POSITIVE, Finding, Opinion
from diagnosis.films.combining import OF_CELLS
from diagnosis.models import Reading, Slide, Species
from diagnosis.results import wording
from diagnosis.results.snapshot import OtherReader
from diagnosis.review.state import ReviewState

Kind = Reading.Kind


def combine(slide: Slide, deciding: Reading) -> tuple[Finding, list[OtherReader]]:
    """The result's finding, and what its snapshot says of each other reader."""
    own, entries = deciding.opinion, []
    finding = own.finding
    for reading in _others(slide, deciding):
        other = _opinion(slide, reading)
        agrees = films.compare(own, other).agrees
        if agrees and reading.finding:
            finding = films.seconded(finding, other.finding)
        is_outranked = not agrees or films.adds_to(finding, other.finding)
        is_printed = is_outranked and _is_worth_telling(other.finding, finding)
        entries.append(
            OtherReader(
                reading=reading.pk,
                comment=reading.comment_id,
                overruled=other.finding.as_dict() if is_printed else None,
                species=other.species if is_printed or (agrees and _names_more(other, own)) else [],
            )
        )
    return finding, entries


def refuse_to_overrule_both(slide: Slide, third: Reading) -> None:
    """Show a third reader the other two, before dropping parasites or urgency that both found."""
    signed = slide.readings.filter(
        round=slide.round, kind__in=[Kind.FIRST, Kind.SECOND], finding__isnull=False
    )
    others = [reading.opinion for reading in signed.order_by("pk")]
    if all(_is_graver(other, third.opinion) for other in others):
        found = "; ".join(wording.in_one_line(other.finding, other.species) for other in others)
        message = _(
            "Both other readers found more than you: %(found)s. "
            "Look at the slide again, or sign once more to overrule them."
        )
        raise Conflict("readers_differ", message % {"found": found})


def _others(slide: Slide, deciding: Reading) -> list[Reading]:
    """Each other reader's latest reading since the last result, whether signed or left unfinished.

    An amendment that finds the same as that result also keeps the result's other readers.
    """
    result, kept = slide.result, []
    if result and films.compare(result.opinion, deciding.opinion).agrees:
        kept = [each["reading"] for each in result.snapshot.get("other_readers", [])]
    # A first reading lives on in the next round's, and a blind one in its own reader's next.
    first = Q(kind=Kind.FIRST, round=slide.round)
    blind = Q(kind__in=[Kind.SECOND, Kind.THIRD], round__gt=result.reading.round if result else 0)
    readings = slide.readings.filter(first | blind | Q(pk__in=kept)).order_by("pk")
    latest = {(each.kind, each.reader_id or -each.pk): each for each in readings}
    return [each for each in latest.values() if each.pk != deciding.pk]


def _opinion(slide: Slide, reading: Reading) -> Opinion:
    """What a reading says of the slide's present photos, at its present blood counts."""
    if reading.finding and reading.round == slide.round:
        return reading.opinion
    reading.slide = slide
    totals = ReviewState(reading, list(slide.fields.values_list("pk", flat=True))).totals
    chosen = reading.opinion.finding.chosen if reading.finding else ""
    return Opinion(totals.finding_by(chosen), reading.species)


def _is_worth_telling(other: Finding, finding: Finding) -> bool:
    has_doubt = other.inconclusive_because in OF_CELLS
    return other.outcome == POSITIVE or (has_doubt and finding.outcome == NONE_SEEN)


def _names_more(other: Opinion, own: Opinion) -> bool:
    return bool(set(other.species) - {Species.UNDETERMINED, *own.species})


def _is_graver(other: Opinion, own: Opinion) -> bool:
    if other.finding.outcome == POSITIVE != own.finding.outcome:
        return True
    return other.finding.urgent > own.finding.urgent and not films.compare(own, other).agrees
