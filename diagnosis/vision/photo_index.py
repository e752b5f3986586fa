"""Finds the photos of a slide that a new one overlaps, without comparing it with them all.

Locality-sensitive hashing of the descriptors names a few likely photos. Those that do overlap
lead on to their own neighbours.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Generic, TypeVar

import numpy as np

from diagnosis.vision import registration
from diagnosis.vision.arrays import Array
from diagnosis.vision.landmarks import Landmarks, transform
from diagnosis.vision.shared_cells import depths

Key = TypeVar("Key", bound=Hashable)

# Each table hashes a descriptor to some of its bits. A bucket fuller than this tells nothing.
TABLES, BITS, FULLEST_BUCKET = 8, 20, 48
MOST_DIFFERING_BITS = 26
# How many photos are tried for their votes, and how many for being the latest.
MOST_VOTED, LATEST = 5, 3
# A photo is linked to at most this many others at any one place, however long the stage stood.
MOST_LAYERS = 8
# Once this many are placed, a neighbour is placed through them and not compared.
MOST_COMPARED = 8
_SAMPLED = (
    np.array([np.arange(BITS) * 37 + 16 * table + table // 2 for table in range(TABLES)]) % 128
)


class PhotoIndex(Generic[Key]):
    def __init__(self) -> None:
        self.outlines: dict[Key, Array] = {}
        # One row for each keypoint. `photos` holds places in `outlines`.
        self._photos = np.empty(0, np.int32)
        self._keypoints = np.empty((0, 4), np.float32)
        self._descriptors = np.empty((0, 16), np.uint8)
        # Every hash in order, and the row that has it.
        self._hashes, self._rows = np.empty(0, np.uint32), np.empty(0, np.int32)

    def add(self, photos: Iterable[tuple[Key, Landmarks]]) -> None:
        columns = [(self._photos, self._keypoints, self._descriptors)]
        for key, photo in photos:
            number = np.full(len(photo.keypoints), len(self.outlines), np.int32)
            columns.append((number, photo.keypoints, photo.descriptors))
            self.outlines[key] = photo.outline
        known = len(self._photos)
        self._photos, self._keypoints, self._descriptors = map(
            np.concatenate, zip(*columns, strict=True)
        )
        hashes = _hashes(self._descriptors[known:])
        order = hashes.argsort()
        at = self._hashes.searchsorted(hashes[order])
        self._hashes = np.insert(self._hashes, at, hashes[order])
        self._rows = np.insert(self._rows, at, known + order // TABLES)

    def overlaps(
        self,
        ours: Landmarks,
        among: Sequence[Key],
        at: int,
        load: Callable[[Key], Landmarks],
        neighbours: Callable[[Key], Mapping[Key, Array]],
    ) -> dict[Key, Array]:
        """Give the matrix from our photo to each that it overlaps.

        `among` is in the order in which the photos were taken, and `at` is our place in it.
        `neighbours` gives what this method found for an earlier photo, and for later ones.
        """
        place = {key: index for index, key in enumerate(among)}
        voted, in_mirror = (self._voted(each, place) for each in (ours, ours.mirrored))
        points = _spread_over(ours.outline)
        layers = np.zeros(len(points), int)
        found: dict[Key, Array] = {}
        latest = [*reversed(among[max(at - LATEST, 0) : at]), *among[at : at + 1]]
        waiting = deque(dict.fromkeys([*voted, *latest, *in_mirror[:1]]))
        guesses: dict[Key, Array] = {}
        seen = set(waiting)

        def covered(key: Key, matrix: Array) -> Array:
            return depths(transform(points, matrix), self.outlines[key]) > 0

        while waiting:
            key = waiting.popleft()
            guess = guesses.get(key)
            if guess is not None and (layers[covered(key, guess)] >= MOST_LAYERS).all():
                continue
            is_trusted = guess is not None and len(found) >= MOST_COMPARED
            matrix = guess if is_trusted else _register(ours, load(key), key in in_mirror, guess)
            if matrix is None:
                continue
            found[key] = matrix
            layers += covered(key, matrix)
            further = {
                other: onward @ matrix
                for other, onward in neighbours(key).items()
                if other in place and other not in found and other not in guesses
            }
            guesses |= further
            # A photo that failed on its own gets another turn, now that its place is known.
            waiting += [other for other in further if other not in waiting]
            seen |= set(further)
            if key in voted[:2]:  # On going back, the next photo may share only a narrow strip.
                beside = among[max(place[key] - 1, 0) : place[key] + 2]
                waiting += [other for other in beside if other not in seen]
                seen |= set(beside)
        return found

    def _voted(self, ours: Landmarks, wanted: Mapping[Key, int]) -> list[Key]:
        """Rank the photos by how many like keypoints agree on where our photo lies in them."""
        hashes = _hashes(ours.descriptors)
        starts = self._hashes.searchsorted(hashes)
        sizes = self._hashes.searchsorted(hashes, "right") - starts
        sizes[sizes > FULLEST_BUCKET] = 0
        mine = np.repeat(np.arange(len(hashes)) // TABLES, sizes)
        rows = self._rows[
            np.arange(sizes.sum()) + np.repeat(starts + sizes - sizes.cumsum(), sizes)
        ]
        differing = np.bitwise_count(ours.descriptors[mine] ^ self._descriptors[rows]).sum(1)
        pairs = np.unique((mine << 32 | rows)[differing <= MOST_DIFFERING_BITS])
        here, there = ours.keypoints[pairs >> 32], self._keypoints[rows := pairs & 0xFFFFFFFF]
        turns, middle = registration.turns(here, there), complex(*ours.texture.shape[::-1]) / 2
        moved = registration.places(there) + turns * (middle - registration.places(here)) - middle
        # A Hough transform. The bin of no movement at all is ranked apart, since dust fills it.
        x, y, angle = np.round([moved.real / 64, moved.imag / 64, np.angle(turns) / 0.5]).astype(
            int
        )
        bins = np.column_stack([self._photos[rows], x, y, angle])
        bins, votes = np.unique(bins, axis=0, return_counts=True)
        bins = bins[np.argsort(-votes, kind="stable")[: (votes > 1).sum()]]
        keys, is_still = list(self.outlines), ~bins[:, 1:3].any(1)
        still, shifted = (
            [keys[n] for n in dict.fromkeys(bins[which, 0].tolist()) if keys[n] in wanted]
            for which in (is_still, ~is_still)
        )
        return list(dict.fromkeys([*still[:1], *shifted[:MOST_VOTED], *still[1:2]]))


def _register(
    ours: Landmarks, theirs: Landmarks, try_mirror: bool, guess: Array | None
) -> Array | None:
    """A guess is made of two fits that held, so it stands where too little is shared to check."""
    matrix = registration.register(ours, theirs)
    if matrix is None and try_mirror:
        matrix = registration.register(ours.mirrored, theirs)
    if matrix is None:
        matrix = registration.register_shift(ours, theirs)
    return guess if matrix is None else matrix


def _hashes(descriptors: Array) -> Array:
    """Give each descriptor's hash in every table, one descriptor after another."""
    bits = np.unpackbits(descriptors, axis=1)[:, _SAMPLED]
    values = bits @ (1 << np.arange(BITS)) + (np.arange(TABLES) << BITS)
    return np.asarray(values, np.uint32).ravel()


def _spread_over(outline: Array) -> Array:
    axes = np.linspace(outline.min(0) + 1, outline.max(0) - 1, 24).T
    grid = np.stack(np.meshgrid(*axes), -1).reshape(-1, 2)
    return np.asarray(grid[depths(grid, outline) > 0])
