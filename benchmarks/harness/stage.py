"""Composed videos: a simulated stage moves over a still picture of a film."""

import itertools
import math
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness.browser import NO_BACKGROUND_NETWORKING

FPS = 15
EXPOSURE = 1 / 60
SENSOR_NOISE = 2
Point = tuple[float, float]


@dataclass(frozen=True)
class Pose:
    """The stage and the light in one frame. `at` is the view's top left corner, or None if bare."""

    at: Point | None
    # In pixels: how far the stage moves during the exposure, and the blur of the wrong focus.
    smear: Point = (0, 0)
    blur: float = 0
    light: float = 1


def rest(at: Point | None, seconds: float) -> list[Pose]:
    return [Pose(at)] * math.ceil(seconds * FPS)


def refocus(at: Point, blur: float) -> list[Pose]:
    """Arrive out of focus, go through it and beyond, and leave before coming all the way back."""
    steps = [1] * 6 + [*np.linspace(1, -1, 13)] + [-0.8, -0.6] + [-0.4] * 6
    return [Pose(at, blur=abs(step) * blur) for step in steps]


def move(start: Point, end: Point, seconds: float, *, steady: bool = False) -> list[Pose]:
    """A hand speeds up and slows down, unless it is `steady`."""
    count = max(round(seconds * FPS), 2)
    parts = np.linspace(0, 1, count + 1)
    parts = parts if steady else (1 - np.cos(np.pi * parts)) / 2
    path = np.array(start) + np.outer(parts, np.subtract(end, start))
    smears = np.gradient(path, axis=0) * FPS * EXPOSURE
    return [Pose(tuple(at), tuple(smear)) for at, smear in zip(path, smears, strict=True)][1:-1]


def stop_and_go(stops: Sequence[Point], stay=lambda at: rest(at, 0.5)) -> list[Pose]:
    poses = rest(stops[0], 1) + stay(stops[0])
    for start, end in itertools.pairwise(stops):
        poses += move(start, end, 0.3) + stay(end)
    return poses


def with_tremor(poses: Iterable[Pose], pixels: float) -> list[Pose]:
    shakes = iter(np.random.default_rng(0).uniform(-pixels, pixels, (100_000, 2)))
    return [replace(pose, at=tuple(next(shakes) + pose.at)) for pose in poses]


def with_flicker(poses: Iterable[Pose], depth: float) -> list[Pose]:
    dips = iter(np.random.default_rng(0).uniform(0, depth, 100_000))
    return [replace(pose, light=1 - next(dips)) for pose in poses]


def view(film: np.ndarray, at: Point, size: tuple[int, int]) -> np.ndarray:
    shift = np.array([[1, 0, -round(at[0])], [0, 1, -round(at[1])]], np.float32)
    return cv2.warpAffine(film, shift, size, flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)


def frames(
    film: np.ndarray, poses: Iterable[Pose], size: tuple[int, int], seed: int = 0
) -> Iterator[np.ndarray]:
    """Yield what the camera sees, in RGB."""
    width, height = size
    noise = np.random.default_rng(seed).normal(0, SENSOR_NOISE, (height + 61, width, 1))
    noise = noise.round().astype(np.int8).repeat(3, 2)
    glass = np.full((height, width, 3), np.percentile(film[::16, ::16], 95, (0, 1)), np.uint8)
    for number, pose in enumerate(poses):
        frame = glass if pose.at is None else view(film, pose.at, size)
        if max(smear := [max(round(abs(each)), 1) for each in pose.smear]) > 1:
            frame = cv2.blur(frame, smear)
        if pose.blur > 0.2:
            frame = cv2.GaussianBlur(frame, (0, 0), pose.blur)
        grain = noise[number * 7 % 61 :][:height]
        yield cv2.addWeighted(frame, pose.light, grain, 1, 0, dtype=cv2.CV_8U)


def write_y4m(path: Path, pictures: Iterable[np.ndarray], slowed: int = 1) -> Path:
    with path.open("wb") as file:
        for number, frame in enumerate(pictures):
            if not number:
                height, width = frame.shape[:2]
                header = f"YUV4MPEG2 W{width} H{height} F{FPS}:{slowed} Ip A1:1 C420jpeg\n"
                file.write(header.encode())
            file.write(b"FRAME\n" + cv2.cvtColor(frame, cv2.COLOR_RGB2YUV_I420).tobytes())
    return path


def write_webm(path: Path, pictures: Iterable[np.ndarray]) -> Path:
    """Write a compressed video, as a phone's own camera would."""
    writer = None
    for frame in pictures:
        size = frame.shape[1::-1]
        writer = writer or cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"VP80"), FPS, size)
        writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
    writer.release()
    return path


def launch_with_camera(playwright, video: Path):
    """Start a Chromium whose camera is allowed, and plays this video again and again."""
    camera = [
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
        f"--use-file-for-fake-video-capture={video}",
    ]
    return playwright.chromium.launch(
        executable_path=shutil.which("chromium"), args=[*NO_BACKGROUND_NETWORKING, *camera]
    )
