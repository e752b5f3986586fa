"""Drop what the migration before this one copied into `Result.figures` and into readings."""

from django.db import migrations

OF_RESULTS = (
    *("density_from", "inconclusive_because", "thick"),
    *("red_cells", "asexual", "gametocytes", "unsure", "red_cells_per_ul", "missed_per_ul"),
    *("percent", "percent_low", "percent_high", "thin_urgent", "thin_inconclusive_because"),
    *("thin_per_ul", "thin_per_ul_low", "thin_per_ul_high"),
)


class Migration(migrations.Migration):
    dependencies = [
        ("diagnosis", "0013_fill_figures"),
        ("exports", "0004_summarise_signed_slides"),  # It reads these columns.
    ]

    operations = [
        *(migrations.RemoveField("result", name) for name in OF_RESULTS),
        migrations.RemoveField("slide", "thick_film"),
        migrations.RemoveField("slide", "thick_film_per_ul"),
    ]
