"""Draws what becomes of each slide into the temporary table `plan`, from which all rows follow."""

import json
from itertools import accumulate

from django.db import connection

from benchmarks.scale.cases import CASES, FIELDS
from diagnosis.models import BundleVersion

# At each site. A person's id is their place here, plus five for each site before theirs.
STAFF = ("admin", "reviewer", "reviewer", "microscopist", "microscopist")

PLAN = """
SELECT setseed(0);

CREATE TEMPORARY TABLE cases AS
SELECT * FROM ROWS FROM (jsonb_to_recordset(%(cases)s) AS (
    parasites int, suspects int, species jsonb, cells jsonb, tiled jsonb,
    thick_count jsonb, finding jsonb, figures jsonb, snapshot jsonb, summary jsonb
)) WITH ORDINALITY AS known (
    parasites, suspects, species, cells, tiled, thick_count,
    finding, figures, snapshot, summary, kind
);

CREATE TEMPORARY TABLE plan AS
WITH drawn AS (
    SELECT id,
        width_bucket(random(), %(site_shares)s::float8[]) AS site,
        width_bucket(random(), %(case_shares)s::float8[]) AS kind,
        now() - interval '365 days' * (%(slides)s - id) / %(slides)s - interval '10 min' AS at,
        interval '20 min' + interval '6 hours' * random() ^ 3 AS turnaround,
        random() AS delay, random() AS trouble, random() AS audit, random() AS learning
    FROM generate_series(1, %(slides)s) id
), placed AS (
    SELECT drawn.*, second_reader,
        row_number() OVER (PARTITION BY site ORDER BY drawn.id) AS number,
        at > now() - interval '9 hours' AS analysing,
        at > now() - CASE WHEN delay < 0.2 THEN interval '60 days' ELSE '9 hours' END AS waits
    FROM drawn JOIN labsite_site ON labsite_site.id = site
)
SELECT id, site, kind, at, turnaround, number, analysing,
    -- Every fifth slide is a repeat.
    min(id) OVER (PARTITION BY site, number * 4 / 5) AS patient,
    (id - 1) * %(fields)s + 1 AS first_field,
    (site - 1) * %(staff)s + 2 + mod(id, 2) AS reader,
    (site - 1) * %(staff)s + 3 - mod(id, 2) AS other_reader,
    (site - 1) * %(staff)s + 4 + mod(id, 2) AS uploader,
    CASE WHEN NOT waits THEN 'signed'
        WHEN second_reader AND NOT analysing AND delay < 0.05 THEN 'second'
        ELSE 'open' END AS state,
    at + turnaround AS signed_at,
    NOT waits AND second_reader AS read_twice,
    NOT analysing AND trouble < 0.2 AS flagged,
    NOT waits AND trouble < 0.1 AS rejects,
    NOT waits AND audit < 0.1 AS cross_checked,
    NOT waits AND audit > 0.99 AS amended,
    NOT waits AND learning < 0.1 AS checked
FROM placed ORDER BY id;

ANALYZE cases, plan;
"""


def draw(slides: int, sites: int, bundle: BundleVersion) -> None:
    """Site number k has 1/k of the first site's slides. They arrive evenly over the last year."""
    values = {
        "slides": slides,
        "fields": FIELDS,
        "staff": len(STAFF),
        "cases": json.dumps([case.describe(bundle) for case in CASES]),
        "site_shares": _lower_bounds([1 / rank for rank in range(1, sites + 1)]),
        "case_shares": _lower_bounds([case.share for case in CASES]),
    }
    with connection.cursor() as cursor:
        cursor.execute(PLAN, values)


def _lower_bounds(weights: list[float]) -> list[float]:
    return [total / sum(weights) for total in accumulate(weights[:-1], initial=0)]
