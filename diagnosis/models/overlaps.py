"""Where a slide's photos overlap. Access goes through the field.

A set of a photo's cells is stored as a bit mask: bit `i` stands for `Analysis.cells[i]`.
"""

import numpy as np
from django.db import models

from diagnosis.models.fields import Field
from diagnosis.vision.arrays import Array


def to_mask(bits: bytes | memoryview | None) -> int:
    return int.from_bytes(bits or b"", "little")


def to_bits(mask: int) -> bytes:
    return mask.to_bytes((mask.bit_length() + 7) // 8, "little")


def mask_of(chosen: Array) -> int:
    return to_mask(np.packbits(chosen, bitorder="little").tobytes())


def unset_in(mask: int, length: int) -> list[int]:
    """List the indices below `length` that a mask does not hold."""
    bits = np.frombuffer(mask.to_bytes(length // 8 + 1, "little"), np.uint8)
    return list(np.flatnonzero(np.unpackbits(bits, count=length, bitorder="little") == 0).tolist())


def to_matrix(stored: bytes | memoryview) -> Array:
    return np.vstack([np.frombuffer(stored, "<f4").reshape(2, 3), (0, 0, 1)])


class Footprint(models.Model):
    """The part of the film that an analysed photo shows, and how much of it counts elsewhere."""

    field = models.OneToOneField(Field, models.CASCADE, primary_key=True, related_name="footprint")
    # The corners of the lit area. None until the photo is matched with the slide's others.
    outline = models.JSONField(null=True)
    # The cells that count in another photo while none is rejected, and how many of each kind.
    shared = models.BinaryField(default=b"")
    shared_reference = models.PositiveIntegerField(default=0)
    shared_suspects = models.PositiveIntegerField(default=0)
    shared_doubtful = models.PositiveIntegerField(default=0)

    class Meta:
        indexes = [
            models.Index(
                fields=["field"],
                condition=models.Q(outline__isnull=True),
                name="footprint_unmatched",
            )
        ]

    def __str__(self) -> str:
        return f"Footprint of field {self.pk}"


class PhotoLandmarks(models.Model):
    """Packed `vision.landmarks.Landmarks`. They go at signing, and can be found again."""

    field = models.OneToOneField(Field, models.CASCADE, primary_key=True, related_name="landmarks")
    data = models.BinaryField()

    def __str__(self) -> str:
        return f"Landmarks of field {self.pk}"


class Overlap(models.Model):
    """Two photos show the same part of a film. Each of them has a row that names the other.

    The rows outlast a move to another slide, since a signed reading may rest on them.
    """

    photo = models.ForeignKey(Footprint, models.CASCADE, related_name="+", db_index=False)
    other = models.ForeignKey(Footprint, models.CASCADE, related_name="+")
    # Six floats: the affine map from this photo's pixels to the other's.
    matrix = models.BinaryField()
    # This photo's cells of which the other has the better view.
    shared = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["photo", "other"], name="overlap_once")]

    def __str__(self) -> str:
        return f"Overlap of fields {self.photo_id} and {self.other_id}"
