"""`python -m windows FOLDER` builds the offline package: Python, every wheel and Smearlab."""

import shutil
import subprocess
import sys
import tempfile
import zipfile
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from labsite import __version__

ROOT = Path(__file__).parents[1]
PYTHON = "3.12"
MARKERS = {
    "os_name": "nt",
    "sys_platform": "win32",
    "platform_system": "Windows",
    "platform_machine": "AMD64",
    "python_version": PYTHON,
    "python_full_version": f"{PYTHON}.0",
    "extra": "",
}
SOURCES = ("labsite", "diagnosis", "xai", "continual", "worker")
# A fifth of the package: plug-ins for video files, and for processors other than the CPU.
UNUSED = ("cv2/opencv_videoio_ffmpeg*", "openvino/libs/openvino_intel_[gn]pu_*")
# Windows refuses a path of over 260 characters, and the folder that it is unpacked in takes some.
LONGEST_NAME = 160


def build(folder: Path) -> Path:
    name = f"Smearlab-{__version__}"
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        package = Path(scratch, name)
        add_python(package / "python", Path(scratch, "conda"))
        add_wheels(package / "python/Lib/site-packages", own_wheel(Path(scratch, "source")))
        for file in [*Path(__file__).with_name("files").iterdir(), ROOT / "LICENSE"]:
            (package / file.name).write_text(file.read_text("utf-8"), "utf-8", newline="\r\n")
        return archive(package, folder / f"{name}-windows.zip")


def add_python(target: Path, conda: Path) -> None:
    """Take conda-forge's build, which brings the C++ runtime and needs no installer."""
    options = ["--yes", "--quiet", "--platform=win-64", "--channel=conda-forge"]
    run("micromamba", "create", *options, f"--prefix={conda}", f"python={PYTHON}")
    unwanted = shutil.ignore_patterns("*.pdb", "__pycache__", "site-packages", "test", "ensurepip")
    for name in ("DLLs", "Lib"):
        shutil.copytree(conda / name, target / name, ignore=unwanted)
    for file in [*conda.glob("*.dll"), *conda.glob("*.exe"), conda / "LICENSE_PYTHON.txt"]:
        shutil.copy(file, target)
    # Beside the modules that load them, so that they are found with nothing on PATH.
    for file in conda.glob("Library/bin/*.dll"):
        if not (target / file.name).exists():
            shutil.copy(file, target / "DLLs")


def own_wheel(source: Path) -> Path:
    """Build from a copy, since setuptools leaves files in its folder and later packs them."""
    for name in SOURCES:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", str(source))
    return next(source.glob("dist/*.whl"))


def add_wheels(target: Path, own: Path) -> None:
    """Pip chooses dependencies for the system that it runs on, so add those for Windows alone."""
    options = [f"--target={target}", "--platform=win_amd64", f"--python-version={PYTHON}"]
    options += ["--only-binary=:all:", "--no-compile", f"--constraint={ROOT / 'requirements.lock'}"]
    wanted = [str(own)]
    while wanted:
        run(sys.executable, "-m", "pip", "install", *options, *wanted)
        wanted = lacking(target)
    shutil.rmtree(target / "bin", ignore_errors=True)
    for pattern in UNUSED:
        for path in target.glob(pattern):
            path.unlink()


def lacking(target: Path) -> list[str]:
    installed = list(distributions(path=[str(target)]))
    names = {canonicalize_name(each.name) for each in installed}
    return [
        f"{needed.name}{needed.specifier}"
        for each in installed
        for needed in map(Requirement, each.requires or [])
        if canonicalize_name(needed.name) not in names
        and (not needed.marker or needed.marker.evaluate(MARKERS))
    ]


def archive(package: Path, path: Path) -> Path:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
        for file in sorted(package.rglob("*")):
            if len(name := file.relative_to(package.parent).as_posix()) > LONGEST_NAME:
                sys.exit(f"This name is too long for Windows: {name}")
            zipped.write(file, name)
    return path


def run(*command: str) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)


if __name__ == "__main__":
    print(build(Path(sys.argv[1])))
