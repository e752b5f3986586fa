"""A bundle: one immutable, checksummed version of the models, their calibration and card."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

from diagnosis.vision.analysis import THICK, THIN
from diagnosis.vision.calibration import Calibration

# The format also fixes the preprocessing: see `lighting` and `crops`. Format 1 has no stages.
FORMAT = 2
MANIFEST = "bundle.json"
CARD = "README.md"
MODEL_NAMES = ("cells", "infected", "classifier")
FILES = (CARD, *(f"{name}.{kind}" for name in MODEL_NAMES for kind in ("onnx", "safetensors")))
STARTER = Path(__file__).parent.parent / "starter"
STARTERS = {THIN: STARTER, THICK: STARTER / "thick"}
# The share of parasites that these networks found in a lab that they never saw: see the README.
UNSEEN_LAB_SENSITIVITY = {THIN: 0.76, THICK: 0.71}


class BundleError(ValueError):
    pass


@dataclass(frozen=True)
class Design:
    """What it takes to rebuild the trainable models, and to feed them."""

    detector: str
    backbone: str
    # How wide, in pixels, each detector expects a red cell (in a thick film, a white cell) to be.
    all_cells_size: int = 24
    infected_cells_size: int = 32
    names_stages: bool = False
    film: str = THIN
    # A bundle and its adapters keep the scores that they were fitted with: see `raise_in_grain`.
    corrects_grain: bool = False


@dataclass(frozen=True)
class Bundle:
    folder: Path
    # Ends in the manifest's checksum, and the manifest holds every file's.
    name: str
    design: Design
    calibration: Calibration

    @classmethod
    def open(cls, folder: Path) -> "Bundle":
        try:
            text = (folder / MANIFEST).read_bytes()
            manifest = json.loads(text)
            if manifest["format"] not in range(1, FORMAT + 1):
                raise BundleError(
                    f"The bundle in {folder} has format {manifest['format']}, and this release "
                    f"reads formats up to {FORMAT}. Upgrade Smearlab."
                )
            for name in FILES:
                if _checksum(folder / name) != manifest["files"][name]:
                    raise BundleError(f"{folder / name} has been altered or damaged.")
            return cls(
                folder,
                f"{manifest['label']}-{hashlib.sha256(text).hexdigest()[:10]}",
                Design(**manifest["design"]),
                Calibration(**manifest["calibration"]),
            )
        except BundleError:
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise BundleError(f"{folder} is not a whole bundle: {error}") from error

    @classmethod
    def seal(cls, folder: Path, label: str, design: Design, calibration: Calibration) -> "Bundle":
        """Write the manifest for a folder that holds the models and the card."""
        manifest = {
            "format": FORMAT,
            "label": label,
            "design": asdict(design),
            "calibration": asdict(calibration),
            "files": {name: _checksum(folder / name) for name in FILES},
        }
        (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
        return cls.open(folder)

    @property
    def film(self) -> str:
        return self.design.film

    @property
    def threshold(self) -> float:
        return self.calibration.threshold

    @property
    def doubt_threshold(self) -> float:
        return self.calibration.doubt_threshold

    @property
    def sensitivity(self) -> float:
        return self.calibration.sensitivity

    @property
    def unseen_sensitivity(self) -> float:
        """The sensitivity to expect in a lab that the models never saw."""
        return min(self.calibration.sensitivity, UNSEEN_LAB_SENSITIVITY[self.film])

    @property
    def card(self) -> str:
        return (self.folder / CARD).read_text("utf-8")


def locate(reference: str) -> Path:
    """The folder for a setting: empty for the starter, a path, or `hf://owner/repo[@revision]`."""
    if not reference:
        return STARTER
    if not reference.startswith("hf://"):
        return Path(reference).expanduser()
    try:
        from huggingface_hub import snapshot_download
    except ImportError:
        raise BundleError(f'{reference} needs one more package: pip install ".[hub]"') from None

    repository, _, revision = reference.removeprefix("hf://").partition("@")
    try:
        return Path(
            snapshot_download(
                repository, revision=revision or None, allow_patterns=[MANIFEST, *FILES]
            )
        )
    except (OSError, ValueError) as error:
        raise BundleError(f"{reference} could not be fetched: {error}") from error


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
