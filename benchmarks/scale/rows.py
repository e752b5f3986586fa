"""Fills an empty PostgreSQL database with a year of a network's work, without any image.

Each table is one INSERT from `plan`. A slide's first reading and result take the slide's own id,
and any others that id plus a multiple of `NEXT`.
"""

import json

from django.apps import apps
from django.contrib.auth.hashers import make_password
from django.core.management import call_command
from django.core.management.color import no_style
from django.core.management.commands import migrate
from django.db import connection, transaction
from django.db.models import Model

from benchmarks.scale import plan
from benchmarks.scale.cases import FIELDS, HEIGHT, RED_CELLS, WIDTH
from continual.models import Appearance, FieldCheck
from diagnosis.analysis import bundles
from diagnosis.models import (
    Analysis,
    BundleVersion,
    Field,
    Label,
    Patient,
    PatientIdentity,
    Reading,
    Result,
    Slide,
    UploadKey,
    Verdict,
)
from diagnosis.models.results import Delivery, ResultSubject
from diagnosis.quality.models import Comparison, CrossCheck, StainCheck
from diagnosis.reporting.models import SlideSummary
from diagnosis.results import snapshot
from labsite.db import planner
from labsite.models import AuditEntry, Membership, Site, User

NEXT = 10**7
GIVEN = "Amina Aïcha Baraka Chloé Daouda Émile Fatou Grace Ibrahima Joseph Kofi Mariam Sékou Zoé"
FAMILY = "Achieng Bâ Camara Diallo Kéita Koné Mensah Mwangi N’Diaye Okello Ouédraogo Sow Traoré"

SLIDES = "plan JOIN cases USING (kind)"
EACH_FIELD = f"CROSS JOIN generate_series(0, {FIELDS - 1}) n"
FIELD = "first_field + n"
# A slide's last field is the one that may be flagged, and its first the one that may be checked.
LAST = f"n = {FIELDS - 1}"
FIELD_IDS = f"to_jsonb(ARRAY(SELECT generate_series(first_field, first_field + {FIELDS - 1})))"
SNAPSHOT = f"snapshot || jsonb_build_object('counted_fields', {FIELD_IDS})"
READINGS = f"""{SLIDES} CROSS JOIN LATERAL (VALUES
    (id, 'first', reader, state <> 'open'),
    (id + {NEXT}, 'second', other_reader, read_twice),
    (id + {2 * NEXT}, 'cross_check', other_reader, cross_checked AND age(at) > '7 days'),
    (id + {3 * NEXT}, 'field_check', reader, checked)
) AS readings (reading, role, person, done)"""
# How to drop and to create each index but the primary keys.
INDEXES = """
SELECT 'DROP INDEX ' || indexname, indexdef FROM pg_indexes
WHERE schemaname = 'public' AND indexname NOT IN (SELECT conname FROM pg_constraint)
UNION ALL
SELECT concat('ALTER TABLE ', conrelid::regclass, ' DROP CONSTRAINT ', conname),
    concat('ALTER TABLE ', conrelid::regclass, ' ADD CONSTRAINT ', conname, ' ',
        pg_get_constraintdef(oid))
FROM pg_constraint WHERE contype = 'u' AND connamespace = 'public'::regnamespace
"""


def bring_up_to_date() -> None:
    call_command(migrate.Command(), verbosity=0)  # Django's own: Smearlab's would back up first.
    planner.refresh_statistics()  # As the worker does.


def fill(slides: int, sites: int, password: str) -> None:
    """For a superuser. Checking foreign keys and indexing row by row would take minutes more."""
    bring_up_to_date()
    if Site.objects.exists():  # Kept from an earlier run.
        return
    with connection.cursor() as cursor:
        cursor.execute("SET session_replication_role = replica")
        cursor.execute(INDEXES)
        indexes = cursor.fetchall()
        with transaction.atomic():
            for drop, _create in indexes:
                cursor.execute(drop)
            generate(slides, sites, password)
            for _drop, create in indexes:
                cursor.execute(create)
        cursor.execute("VACUUM ANALYZE")


def generate(slides: int, sites: int, password: str) -> None:
    bundle = bundles.configured()
    _people(sites, make_password(password))
    plan.draw(slides, sites, bundle)
    _patients()
    _slides()
    _fields(bundle)
    _readings()
    _results()
    _checks()
    _audit()
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), apps.get_models()):
            cursor.execute(statement)


def _insert(model: type[Model], source: str, /, **columns: object) -> None:
    """`columns` are SQL expressions over `source`. The others take their defaults."""
    given = {model._meta.get_field(name): str(value) for name, value in columns.items()}
    others = [f for f in model._meta.concrete_fields if f not in given and not f.primary_key]
    others = [f for f in others if not f.has_db_default()]
    names = ", ".join(connection.ops.quote_name(f.column) for f in [*given, *others])
    values = ", ".join([*given.values(), *["%s"] * len(others)])
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {model._meta.db_table} ({names}) SELECT {values} FROM {source}",
            [f.get_db_prep_save(f.get_default(), connection) for f in others],
        )


def _unpacked(model: type[Model], column: str) -> dict[str, str]:
    """An expression for each of a model's values that a JSON column of `cases` holds."""
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT DISTINCT jsonb_object_keys({column}) FROM cases")
        names = [name for (name,) in cursor.fetchall()]
    types = {name: model._meta.get_field(name).db_type(connection) for name in names}
    return {name: f"({column} ->> '{name}')::{kind}" for name, kind in types.items()}


def _people(sites: int, password: str) -> None:
    for pk in range(1, sites + 1):
        site = Site.objects.create(
            pk=pk,
            code=f"site-{pk}",
            name=f"Site {pk}",
            time_zone="Africa/Nairobi",
            second_reader=pk % 4 == 1,
        )
        for place, role in enumerate(plan.STAFF, 1):
            person = User.objects.create(
                pk=(pk - 1) * len(plan.STAFF) + place,
                username=f"{role}-{place}-{site.code}",
                password=password,
            )
            Membership.objects.create(user=person, site=site, role=role)
    User.objects.create(pk=NEXT, username="network", password=password, is_superuser=True)


def _patients() -> None:
    def one_of(words: str) -> str:
        return f"split_part('{words}', ' ', 1 + floor(random() * {len(words.split())})::int)"

    source = "plan WHERE patient = id ORDER BY id"
    split = "CASE WHEN mod(id, 20) < 14 THEN 'train' WHEN mod(id, 20) < 17 THEN 'validation' "
    _insert(Patient, source, id="id", site="site", created_at="at", split=f"{split}ELSE 'test' END")
    _insert(
        PatientIdentity,
        source,
        site="site",
        patient="id",
        code="'P-' || to_char(number, 'FM000000')",
        code_key="'p-' || to_char(number, 'FM000000')",
        name=f"concat_ws(' ', {one_of(GIVEN)}, {one_of(GIVEN)}, {one_of(FAMILY)})",
        sex="CASE WHEN random() < 0.5 THEN 'female' ELSE 'male' END",
        born_on="at::date - (random() * 20000)::int",
    )


def _slides() -> None:
    analysed = f"(NOT analysing)::int * {FIELDS}"
    _insert(
        Slide,
        f"{SLIDES} ORDER BY id",
        id="id",
        site="site",
        patient="patient",
        code="'S-' || to_char(number, 'FM000000')",
        code_key="'s-' || to_char(number, 'FM000000')",
        created_at="at",
        state="state",
        result=f"CASE WHEN state = 'signed' THEN id + amended::int * {NEXT} END",
        last_field_number=FIELDS,
        fields_total=FIELDS,
        fields_waiting=f"analysing::int * {FIELDS}",
        fields_flagged="flagged::int",
        red_cells=f"{analysed} * {RED_CELLS}",
        suspects=f"{analysed} * suspects",
        suspected_percent=f"(NOT analysing)::int * 100.0 * suspects / {RED_CELLS}",
        waiting_since="at",
        due_at="at - interval '2 hours' * random()",
    )


def _fields(bundle: BundleVersion) -> None:
    def digest(salt: str) -> str:
        return f"encode(sha256(('{salt}' || {FIELD})::bytea), 'hex')"

    def file(kind: str) -> str:
        return f"concat('sites/', site, '/{kind}/00/', md5(({FIELD})::text), '.jpg')"

    every, analysed = f"plan {EACH_FIELD}", f"{SLIDES} {EACH_FIELD} WHERE NOT analysing"
    _insert(
        Field,
        every,
        id=FIELD,
        site="site",
        slide="id",
        number="n + 1",
        image=file("fields"),
        image_sha256=digest("file"),
        fingerprint=digest("pixels"),
        width=WIDTH,
        height=HEIGHT,
        uploaded_by="uploader",
        created_at="at + n * interval '30 s'",
        status="CASE WHEN analysing THEN 'queued' ELSE 'done' END",
        status_at="at",
        rejection=f"CASE WHEN rejects AND {LAST} THEN 'focus' ELSE '' END",
        checked_in=f"CASE WHEN checked AND n = 0 THEN id + {3 * NEXT} END",
    )
    key = f"md5(({FIELD})::text)"
    _insert(UploadKey, every, site="site", user="uploader", field=FIELD, key=key, digest=digest(""))
    _insert(
        Analysis,
        analysed,
        site="site",
        field=FIELD,
        bundle=bundle.pk,
        # PostgreSQL keeps cells apart from their row, and only the bench and learning read them.
        cells="CASE WHEN state <> 'signed' OR (checked AND n = 0) THEN cells ELSE '[]' END",
        flags=f"""CASE WHEN flagged AND {LAST} THEN '["blurred"]' ELSE '[]' END::jsonb""",
        red_cells=RED_CELLS,
        suspects="suspects",
        doubtful=0,
        preview=file("previews"),
        tiles=file("tiles"),
        tiled="tiled",
        created_at="at",
    )
    looks = dict.fromkeys(["brightness", "depth", "hue"], "random()")
    _insert(Appearance, analysed, site="site", field=FIELD, **looks)


def _readings() -> None:
    _insert(
        Reading,
        f"{READINGS} WHERE done",
        id="reading",
        site="site",
        slide="id",
        round=1,
        kind="role",
        reader="CASE WHEN role <> 'first' THEN person END",
        field_ids=f"CASE WHEN role = 'field_check' THEN jsonb_build_array(first_field) "
        f"ELSE {FIELD_IDS} END",
        species="species",
        created_at="at",
        finished_at="signed_at",
        finished_by="person",
        thick_count="CASE WHEN role IN ('first', 'second') THEN thick_count END",
        finding="finding",
        snapshot=SNAPSHOT,
    )
    _insert(
        Label,
        f"{READINGS} CROSS JOIN generate_series(0, (role <> 'field_check')::int * {FIELDS - 1}) n "
        "CROSS JOIN generate_series(0, suspects - 1) cell WHERE done",
        reading="reading",
        field=FIELD,
        key="cell",
        name="CASE WHEN cell < parasites THEN 'infected' ELSE 'uninfected' END",
        source="'reviewer'",
        author="person",
        singly="cell = 0 AND parasites > 0",
    )
    _insert(
        Verdict,
        f"{READINGS} WHERE done AND flagged AND role <> 'field_check'",
        reading="reading",
        field=f"first_field + {FIELDS - 1}",
        name="CASE WHEN rejects THEN 'rejected' ELSE 'accepted' END",
        reason="CASE WHEN rejects THEN 'focus' ELSE '' END",
        author="person",
    )


def _results() -> None:
    figures = _unpacked(Result, "figures")
    printed = snapshot.printed(Site.objects.earliest("pk"), User(username="reviewer"), None)
    _insert(
        Result,
        f"{SLIDES} CROSS JOIN generate_series(0, amended::int) again WHERE state = 'signed'",
        id=f"id + again * {NEXT}",
        site="site",
        slide="id",
        patient="patient",
        version="1 + again",
        status="CASE WHEN again = 0 THEN 'final' ELSE 'amended' END",
        reading="id",
        signer="reader",
        cosigner="CASE WHEN read_twice THEN other_reader END",
        signed_at="signed_at + again * interval '1 hour'",
        species="species",
        snapshot=SNAPSHOT,
        printed=f"'{json.dumps(printed)}'",
        **figures,
    )
    summary = _unpacked(SlideSummary, "summary") | {
        "amended": "amended",
        "minutes": "extract(epoch FROM turnaround) / 60",
        "photos": str(FIELDS),
        "rejections": """CASE WHEN rejects THEN '["focus"]' ELSE '[]' END::jsonb""",
    }
    source = f"{SLIDES} WHERE state = 'signed'"
    _insert(SlideSummary, source, site="site", slide="id", signed_at="signed_at", **summary)
    signed = "diagnosis_result r JOIN diagnosis_slide s ON s.id = r.slide_id"
    _insert(
        ResultSubject,
        f"{signed} JOIN diagnosis_patientidentity i ON i.patient_id = r.patient_id",
        site="r.site_id",
        result="r.id",
        identity="i.id",
        patient_code="i.code",
        slide_code="s.code",
        **{name: f"i.{name}" for name in ResultSubject.COPIED},
    )
    _insert(
        Delivery,
        signed,
        site="r.site_id",
        result="r.id",
        delivered_at="CASE WHEN age(signed_at) > '1 day' THEN signed_at END",
        closed="r.id <> s.result_id",
    )


def _checks() -> None:
    _insert(
        CrossCheck,
        f"{READINGS} WHERE role = 'cross_check' AND cross_checked",
        site="site",
        slide="id",
        result="id",
        reading="CASE WHEN done THEN reading END",
        state="CASE WHEN done THEN 'agreed' ELSE 'waiting' END",
        drawn_at="signed_at",
    )
    _insert(
        Comparison,
        f"{READINGS} WHERE done AND role IN ('second', 'cross_check')",
        site="site",
        slide="id",
        kind="role",
        first_reader="reader",
        other_reader="other_reader",
        first_outcome="finding ->> 'outcome'",
        other_outcome="finding ->> 'outcome'",
        agrees="true",
        at="signed_at",
    )
    _insert(
        StainCheck,
        "(SELECT DISTINCT site, at::date AS day FROM plan) days WHERE random() < 0.9",
        site="site",
        day="day",
        lot="'G-1'",
        buffer_ph=7.2,
        control="'good'",
        author=f"(site - 1) * {len(plan.STAFF)} + 4",
    )
    _insert(
        FieldCheck,
        "plan WHERE state = 'signed'",
        site="site",
        field="first_field",
        at_random="mod(patient, 20) >= 14 OR random() < 0.1",
        reading=f"CASE WHEN checked THEN id + {3 * NEXT} END",
        offered_at="signed_at",
    )


def _audit() -> None:
    entries = f"""plan CROSS JOIN LATERAL (
        SELECT 'slide.created', 'slide', id, uploader, at, jsonb_build_object('patient', patient)
        UNION ALL SELECT 'field.uploaded', 'field', {FIELD}, uploader, at,
            jsonb_build_object('slide', id) FROM generate_series(0, {FIELDS - 1}) n
        UNION ALL SELECT 'reading.' || verb, 'reading', id, reader, signed_at, '{{}}'
            FROM unnest(ARRAY['label', 'dismiss', 'signed']) verb WHERE state <> 'open'
        UNION ALL SELECT 'result.final', 'slide', id, reader, signed_at,
            jsonb_build_object('result', id, 'version', 1) WHERE state = 'signed'
    ) AS entries (action, model, target, actor, made_at, after)"""
    _insert(
        AuditEntry,
        entries,
        site="site",
        actor="actor",
        action="action",
        target_type="'diagnosis.' || model",
        target_id="target",
        after="after",
        at="made_at",
    )
