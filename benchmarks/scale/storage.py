"""What a field and a slide cost in the generated database, with their indexes."""

from django.db import connection
from django.db.models import Model

from benchmarks.scale.cases import FIELDS
from continual.models import Appearance
from diagnosis.models import Analysis, Field, Label, Slide, UploadKey

# Only some analyses hold their cells, so those are measured apart and counted for every field.
CELLS = """
SELECT pg_total_relation_size(reltoastrelid),
    (SELECT count(*) FROM diagnosis_analysis WHERE pg_column_size(cells) > 100)
FROM pg_class WHERE relname = 'diagnosis_analysis'
"""


def report() -> None:
    with connection.cursor() as cursor:
        cursor.execute(CELLS)
        cells, with_cells = cursor.fetchone()
        cursor.execute("SELECT pg_database_size(current_database())")
        (generated,) = cursor.fetchone()
    fields, slides = Field.objects.count(), Slide.objects.count()
    of_fields = sum(map(_size, [Field, Analysis, Appearance, UploadKey, Label]))
    a_field = (of_fields - cells) / fields + cells / with_cells
    a_slide = (generated - of_fields) / slides
    print(f"{slides:,} slides and {fields:,} fields take {generated / 1e9:.1f} GB as generated.")
    print(
        f"With all cells: {a_field / 1e3:.1f} kB a field, of which {cells / with_cells / 1e3:.1f} "
        f"are cells, and {(a_slide + FIELDS * a_field) / 1e3:.0f} kB a slide with its fields."
    )


def _size(model: type[Model]) -> int:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_total_relation_size(%s)", [model._meta.db_table])
        return int(cursor.fetchone()[0])
