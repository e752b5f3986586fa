"""The only door to ultralytics, which by default phones home and patches other libraries."""

import os
import tempfile

import cv2
import torch
from PIL import Image

os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
# Its settings file holds a machine identifier. A throwaway one leaves the user's own alone.
_settings = tempfile.TemporaryDirectory(prefix="smearlab-yolo-")
os.environ["YOLO_CONFIG_DIR"] = _settings.name
_open_image, _threads = Image.open, (torch.get_num_threads(), cv2.getNumThreads())

from ultralytics import YOLO, settings  # noqa: E402
from ultralytics.cfg import get_cfg  # noqa: E402
from ultralytics.nn.tasks import DetectionModel  # noqa: E402
from ultralytics.utils.loss import v8DetectionLoss  # noqa: E402

settings.update({"sync": False})
# Its replacement runs pip whenever a file is not an image.
Image.open = _open_image
torch.set_num_threads(_threads[0])
cv2.setNumThreads(_threads[1])

__all__ = ["YOLO", "DetectionModel", "get_cfg", "v8DetectionLoss"]
