"""A folder of images as a dataset."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pandas as pd

from reliaudit import Cases, InputError, limits
from reliaudit_torch.images import SUFFIXES

_ROLES = {"label": "labels", "group": "groups", "domain": "domains", "partition": "partitions"}


@dataclass(kw_only=True)
class ImageFolder:
    """Images in a folder, labelled by the subfolder that they lie in.

    An image directly in the folder is unlabelled. Hidden files and files of other types are passed over.

    Parameters
    ----------
    path : str
        The folder, relative to the protocol's data folder.
    table : str, optional
        A CSV file with a row for each image. Its column ``file`` has the path within the folder. The optional
        columns ``label``, ``group``, ``domain`` and ``partition`` mean what they do in `reliaudit.Cases`.
        All others are attributes, and can be a model's metadata.
    masks : str, optional
        A folder of masks, white where the evidence should lie. Each has its image's path, with any suffix.

    Examples
    --------
    >>> import tempfile
    >>> from PIL import Image
    >>> with tempfile.TemporaryDirectory() as data:
    ...     Path(data, "pets/cat").mkdir(parents=True)
    ...     Image.new("RGB", (8, 8)).save(Path(data, "pets/cat/1.png"))
    ...     ImageFolder(path="pets").load(Path(data)).labels.tolist()
    ['cat']
    """

    path: str
    table: str | None = None
    masks: str | None = None

    def load(self, folder: Path) -> Cases:
        """List the images. ``inputs`` is a table of ``path``, ``mask_path`` and the attributes."""
        root = folder / self.path
        files = image_files(root)
        known = pd.DataFrame({"label": subfolders(files)})
        if self.table is not None:
            known = known.assign(**_read_table(folder / self.table, files))
        attributes = known.drop(columns=list(_ROLES), errors="ignore")
        masks = [None] * len(files) if self.masks is None else _find_masks(folder / self.masks, files)
        inputs = attributes.assign(path=[str(root / file) for file in files], mask_path=masks)
        tables = [] if self.table is None else [folder / self.table]
        return Cases(
            inputs=inputs,
            ids=files,
            attributes=dict(attributes.items()),
            fingerprint=content_hash([*inputs["path"], *filter(None, masks), *tables]),
            **{role: known[column] for column, role in _ROLES.items() if column in known},
        )


def image_files(root: Path) -> list[str]:
    """List the images under a folder, as sorted paths within it."""
    if not root.is_dir():
        raise InputError(f"There is no folder {root}. It should hold a subfolder of images for each class.")
    found = []
    for parent, children, names in os.walk(root, followlinks=True):
        children[:] = [child for child in children if not child.startswith(".")]
        inner = Path(parent).relative_to(root)
        limits.enforce(
            f"Depth of folders in {root}", len(inner.parts), limits.NESTING, "Look for a link loop."
        )
        images = (
            name for name in names if not name.startswith(".") and Path(name).suffix.lower() in SUFFIXES
        )
        found += [(inner / name).as_posix() for name in images]
    if not found:
        raise InputError(f"{root} holds no images. These suffixes count: {', '.join(sorted(SUFFIXES))}.")
    return sorted(found)


def subfolders(files: list[str]) -> list[str | None]:
    """Name each file's top subfolder, which is its label."""
    return [file.partition("/")[0] if "/" in file else None for file in files]


def content_hash(paths: Iterable[str | Path]) -> str:
    """Hash what the files hold, wherever they lie."""
    digest = hashlib.sha256()
    for path in paths:
        try:
            with Path(path).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    return digest.hexdigest()


def _read_table(path: Path, files: list[str]) -> pd.DataFrame:
    try:
        # Only an empty cell is missing: "None" and "NA" are good names for a class or a site.
        text = dict.fromkeys(["file", *_ROLES], "str")
        table = pd.read_csv(path, dtype=text, keep_default_na=False, na_values=[""])
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the table {path}: {error}") from None
    if "file" not in table:
        raise InputError(
            f"{path} needs a column `file` with each image's path; it has {list(table.columns)}."
        )
    listed, present = set(table["file"]), set(files)
    faults = {
        "lists twice": table["file"][table["file"].duplicated()].tolist(),
        "has no row for": [file for file in files if file not in listed],
        "lists, though the folder lacks": [file for file in table["file"] if file not in present],
    }
    for fault, names in faults.items():
        if names:
            raise InputError(
                f"{path} {fault} {len(names):,} image(s), such as {names[0]!r}. It needs one row for each "
                "image, with its path within the folder."
            )
    return table.set_index("file").loc[files].reset_index(drop=True)


def _find_masks(root: Path, files: list[str]) -> list[str | None]:
    by_stem = {PurePosixPath(mask).with_suffix(""): str(root / mask) for mask in image_files(root)}
    masks = [by_stem.get(PurePosixPath(file).with_suffix("")) for file in files]
    if not any(masks):
        raise InputError(f"No mask in {root} has the path of an image, such as {files[0]} (with any suffix).")
    return masks
