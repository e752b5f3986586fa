"""Times this pipeline beside the two papers' models as they come, on the same files."""

import io
import statistics
import time
from collections.abc import Callable

import cv2
import numpy as np
import torch
import torchvision
from PIL import Image, ImageOps

from diagnosis.training.models.networks import eager_graph, trainable_models
from diagnosis.training.models.yolo import YOLO
from diagnosis.vision.analysis import RED_CELL_LABELS, Box
from diagnosis.vision.bundle import Bundle
from diagnosis.vision.pipeline import Analyser
from diagnosis.vision.runtime import Graphs

OURS = "smearlab"
BATCH = 16


class Reference:
    """Two stock YOLOv5s at 640 px, and MobileNetV3-Large at 224 px on every cell.

    Its weights are random, which takes the same time but finds nothing. So it is told the cells.
    """

    def __init__(self) -> None:
        self.detectors = [YOLO("yolov5s.yaml"), YOLO("yolov5s.yaml")]
        self.classifier = torchvision.models.mobilenet_v3_large(num_classes=2).eval()

    @torch.inference_mode()
    def __call__(self, data: bytes, boxes: list[Box], threads: int) -> None:
        image = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB")
        for detector in self.detectors:
            detector.predict(image, imgsz=640, device="cpu", verbose=False)
            # Choosing the CPU, on its first call, sets a thread count of ultralytics' own.
            torch.set_num_threads(threads)
        for start in range(0, len(boxes), BATCH):
            crops = [image.crop(box).resize((224, 224)) for box in boxes[start : start + BATCH]]
            self.classifier(torch.from_numpy(np.array(crops)).permute(0, 3, 1, 2) / 255)


def eager_graphs(bundle: Bundle) -> Graphs:
    cells, infected, classifier = map(eager_graph, trainable_models(bundle).values())
    # Only a site adapter reads the pooled features, and none is timed.
    return Graphs(cells, infected, lambda crops: (classifier(crops), np.empty((len(crops), 0))))


def time_pipelines(
    bundle: Bundle, files: list[bytes], threads: int, rounds: int
) -> dict[str, float]:
    """Seconds a file, from bytes to cells: the mean over files of the median over rounds."""
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)
    ours = Analyser(bundle, threads)
    eager = Analyser(bundle, graphs=eager_graphs(bundle), every_cell=True)
    reference = Reference()
    boxes = {
        data: [cell.box for cell in ours.analyse_file(data).cells if cell.label in RED_CELL_LABELS]
        for data in files
    }
    runners: dict[str, Callable[[bytes], object]] = {
        OURS: ours.analyse_file,
        "reference": lambda data: reference(data, boxes[data], threads),
        "smearlab in eager torch": eager.analyse_file,
        "Pillow decoding alone": lambda data: Image.open(io.BytesIO(data)).load(),
    }
    for run in runners.values():
        run(files[0])
    seconds: dict[str, list[list[float]]] = {name: [[] for _ in files] for name in runners}
    # Taking turns spreads any other load on the machine over all of them.
    for _ in range(rounds):
        for name, run in runners.items():
            for data, times in zip(files, seconds[name], strict=True):
                start = time.perf_counter()
                run(data)
                times.append(time.perf_counter() - start)
    return {name: statistics.mean(map(statistics.median, rows)) for name, rows in seconds.items()}
