import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import reliaudit_torch as rt
from reliaudit import InputError, limits


def load(colours, **settings):
    return rt.ImageFolder(path=colours.name, **settings).load(colours.parent)


def test_subfolders_are_labels_and_clutter_is_passed_over(colours):
    shutil.copy(colours / "red/00.png", colours / "loose.PNG")
    shutil.copytree(colours / "red", colours / ".thumbnails")
    for clutter in "red/notes.txt", "red/._00.png":
        (colours / clutter).write_text("clutter")
    cases = load(colours)
    assert pd.Series(cases.labels).value_counts().to_dict() == {"blue": 20, "green": 20, "red": 20}
    assert cases.ids[pd.isna(cases.labels)].tolist() == ["loose.PNG"]


def test_the_fingerprint_follows_content_and_not_place(colours):
    before = load(colours).fingerprint
    moved = colours.rename(colours.with_name("moved"))
    assert load(moved).fingerprint == before
    shutil.copy(moved / "red/00.png", moved / "red/01.png")
    assert load(moved).fingerprint != before


def test_a_table_is_joined_by_file(colours):
    files = load(colours).ids[::-1]
    table = pd.DataFrame(
        {"file": files, "group": [file[-6:-4] for file in files], "site": "NA", "age": range(60)}
    )
    table.to_csv(colours.parent / "table.csv", index=False)
    cases = load(colours, table="table.csv")
    assert cases.groups[:2].tolist() == ["00", "01"]
    assert cases.attributes["age"].tolist() == list(range(59, -1, -1))
    assert set(cases.attributes["site"]) == {"NA"}
    faults = {
        "has no row for 1": table[1:],
        "lists twice 1": pd.concat([table, table[:1]]),
        "folder lacks 1": pd.concat([table, table[:1].assign(file="x.png")]),
        "column `file`": table.drop(columns="file"),
    }
    for message, faulty in faults.items():
        faulty.to_csv(colours.parent / "table.csv", index=False)
        with pytest.raises(InputError, match=message):
            load(colours, table="table.csv")


def test_missing_and_empty_folders(tmp_path):
    with pytest.raises(InputError, match="no folder"):
        load(tmp_path / "absent")
    with pytest.raises(InputError, match="holds no images"):
        load(tmp_path)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp", ".bmp"])
@pytest.mark.parametrize("kept", [0, 0.02, 0.5])
def test_a_corrupt_image_is_named(tmp_path, images, suffix, kept):
    path = tmp_path / f"broken{suffix}"
    Image.fromarray(np.vstack(images)).save(path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=r"Cannot read the image .*broken"):
        rt.read_image(path)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [10_001, 60_000])
def test_an_oversize_image_is_refused_from_its_header(tmp_path, side):
    Path(tmp_path / "huge.pgm").write_bytes(f"P5 {side} {side} 255 ".encode())
    with pytest.raises(InputError, match=f"huge.pgm.*limit of {limits.IMAGE_PIXELS:,}"):
        rt.read_image(tmp_path / "huge.pgm")


def test_sixteen_bits_are_not_clipped_in_silence(tmp_path):
    Image.fromarray(np.full((4, 4), 4000, np.uint16)).save(tmp_path / "scan.png")
    with pytest.raises(InputError, match="more than 8 bits"):
        rt.read_image(tmp_path / "scan.png")


def test_a_photograph_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("L", (8, 4)).save(tmp_path / "turned.jpg", exif=exif)
    assert np.asarray(rt.read_image(tmp_path / "turned.jpg")).shape == (8, 4, 3)
