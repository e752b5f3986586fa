"""A field in which a reviewer decided only some cells."""

from diagnosis.training.labels.fields import LabelledField

# The label of a cell that the models boxed and nobody looked at.
UNDECIDED = "undecided"


class PartlyLabelledField(LabelledField):
    """Nothing is known of its UNDECIDED cells, nor of what lies outside its boxes."""
