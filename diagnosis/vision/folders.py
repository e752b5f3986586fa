"""Which of a folder's files are photos, and which are what systems and programs leave there."""

from pathlib import Path

SUFFIXES = {".jpg", ".jpeg", ".png", ".avif", ".heic", ".heif", ".tif", ".tiff", ".webp", ".bmp"}
LITTER = {
    # Bins and snapshots, of Windows, Linux, macOS and network drives. They hold other patients.
    *("$recycle.bin", "recycler", "recycled", "#recycle", "@recycle", "network trash folder"),
    *("#snapshot", "@recently-snapshot", "~snapshot", "system volume information", "lost+found"),
    # Thumbnails, and what an archiver or a microscope's software keeps beside each photo.
    *("@eadir", "@__thumb", "thumbnails", "thumbs", "__macosx", "metadata"),
}


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def is_litter(name: str) -> bool:
    """Hidden names count too: they are thumbnails, bins and downloads in progress."""
    return name.startswith(".") or name.lower() in LITTER
