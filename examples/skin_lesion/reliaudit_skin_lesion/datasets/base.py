"""What the readers have in common."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, ClassVar, get_type_hints

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from reliaudit import Cases, InputError
from reliaudit.io import read_table
from reliaudit_skin_lesion.datasets.columns import Columns
from reliaudit_skin_lesion.datasets.files import Files, checked_digest
from reliaudit_skin_lesion.drawn import drawn_folder

_INPUTS = ["path", "digest", "mask", "age", "sex", "site"]
_CONTENT = ["digest", "mask_digest", "age", "sex", "site"]  # no paths: a moved folder is the same data
_ATTRIBUTES = ("sex", "age", "skin_type", "skin_tone")
_MOST_DRAWN = 100_000


@dataclass(kw_only=True)
class SkinDataset(ABC):
    """One dataset in its own folder under the protocol's data folder.

    Parameters
    ----------
    allow_missing_images : bool
        Leave out rows whose image is absent, and say so beside the results. Otherwise they are an error.
    drawn : int, optional
        Read this many synthetic cases, which the package draws in the dataset's own layout under the user's
        cache folder. The data folder is then neither read nor written.
    """

    NAME: ClassVar[str]
    TABLE: ClassVar[str]
    HOW_TO_GET: ClassVar[str]

    allow_missing_images: bool = False
    drawn: int | None = None

    def __post_init__(self) -> None:
        types = get_type_hints(type(self))
        for field in fields(self):
            value = getattr(self, field.name)
            try:
                TypeAdapter(types[field.name]).validate_python(value, strict=True)
            except ValidationError as error:
                raise InputError(f"{field.name}: {error.errors()[0]['msg']}; got {value!r}.") from None
        if self.drawn is not None and not 1 <= self.drawn <= _MOST_DRAWN:
            raise InputError(f"drawn must be a number of cases from 1 to {_MOST_DRAWN:,}; got {self.drawn}.")

    @abstractmethod
    def rows(self, files: Files) -> pd.DataFrame:
        """One row an image: id, image, label and group, and whichever of the others the dataset records.

        Those are domain, age, sex, site, skin_type, skin_tone and mask.
        """

    def table(self, files: Files, name: str, columns: Sequence[str]) -> Columns:
        """Read one of the dataset's tables, which must have ``columns``."""
        if (path := files.table(name)) is None:
            raise InputError(
                f"{self.NAME}: there is no {name} under {files.folder}. "
                f"{self.HOW_TO_GET.format(data=files.folder.parent)} "
                f"If your data are elsewhere, set RELIAUDIT_DATA to the folder that holds {self.NAME}/."
            )
        return Columns(read_table(path, expect=columns), path)

    def load(self, folder: Path) -> Cases:
        """Read the cases. A diagnosis outside the four classes keeps its own name as its label."""
        home = drawn_folder(self.NAME, self.drawn) if self.drawn else folder / self.NAME
        files = Files(home)
        rows = self.rows(files).reset_index(drop=True)
        rows["path"] = rows["image"].map(files.image)
        notes = self._missing_images(rows, home)
        absent = rows.loc[rows["path"].isna(), "label"].value_counts().to_dict()
        rows = rows[rows["path"].notna()].reset_index(drop=True)
        rows["digest"] = rows["path"].map(checked_digest)
        if "mask" in rows:
            rows["mask"] = rows["mask"].map(files.image)
            rows["mask_digest"] = rows["mask"].map(checked_digest, na_action="ignore")
        return self._cases(rows, notes, absent)

    def _missing_images(self, rows: pd.DataFrame, home: Path) -> tuple[str, ...]:
        missing = rows["path"].isna()
        if not missing.any():
            return ()
        count = f"{missing.sum():,} of the {len(rows):,} images in {self.TABLE}"
        if missing.all() or not self.allow_missing_images:
            other_way = (
                ""
                if missing.all()
                else f" To go on without them, give {self.NAME} allow_missing_images: true."
            )
            examples = ", ".join(rows["image"][missing][:3])
            raise InputError(
                f"{self.NAME}: {count} are not under {home}, such as {examples}. "
                f"{self.HOW_TO_GET.format(data=home.parent)}{other_way}"
            )
        kept = (~missing).groupby(rows["label"]).agg(["sum", "size"])
        shares = ", ".join(f"{label} {present:,} of {total:,}" for label, present, total in kept.itertuples())
        return (f"{self.NAME} lacks {count}, and the rest need not be a random sample: {shares}.",)

    def _cases(self, rows: pd.DataFrame, notes: tuple[str, ...], absent: dict[Any, int]) -> Cases:
        attributes = {name: rows[name] for name in _ATTRIBUTES if name in rows}
        content = rows.reindex(columns=_CONTENT).to_csv(index=False, lineterminator="\n")
        return Cases(
            inputs=rows.reindex(columns=_INPUTS),
            labels=rows["label"],
            ids=rows["id"],
            groups=rows["group"],
            domains=rows.get("domain", [self.NAME] * len(rows)),
            attributes=attributes,
            synthetic=self.drawn is not None,
            notes=notes,
            absent=absent,
            fingerprint=hashlib.sha256(content.encode()).hexdigest(),
        )
