import re
import shutil
import struct
import zlib

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from reliaudit import InputError
from reliaudit_skin_lesion.datasets.ddi import Ddi
from reliaudit_skin_lesion.datasets.derm7pt import Derm7pt
from reliaudit_skin_lesion.datasets.ham10000 import Ham10000
from reliaudit_skin_lesion.datasets.milk10k import Milk10k
from reliaudit_skin_lesion.datasets.pad_ufes_20 import PadUfes20

CLASSES = ["BCC", "MEL", "NEV", "BK"]
DATASETS = [Ham10000, Milk10k, Derm7pt, PadUfes20, Ddi]


def counts(values):
    return pd.Series(values).fillna("missing").value_counts().to_dict()


def table_of(dataset, data):
    return next((data / dataset.NAME).rglob(dataset.TABLE))


def edit(dataset, data, change):
    path = table_of(dataset, data)
    change(pd.read_csv(path, dtype=object)).to_csv(path, index=False)


def with_cell(row, column, value):
    return lambda table: table.assign(**{column: table[column].mask(table.index == row, value)})


def content(cases):
    columns = {"ids": cases.ids, "labels": cases.labels, "groups": cases.groups, **cases.attributes}
    return cases.fingerprint, pd.DataFrame(columns).to_csv()


def test_the_real_ham10000_gives_the_papers_counts(shared):
    cases = Ham10000(places_as_domains=True).load(shared / "data")
    supported = {"BCC": 514, "MEL": 1113, "NEV": 6705, "BK": 1099}
    assert counts(cases.labels) == supported | {"akiec": 327, "vasc": 142, "df": 115}
    assert len(set(cases.groups)) == 7470
    assert counts(cases.domains) == {"queensland": 2259, "vienna": 7756}
    assert cases.inputs.isna().sum().to_dict() == dict(path=0, digest=0, mask=0, age=57, sex=57, site=234)  # noqa: C408
    assert not cases.synthetic


def test_the_real_pad_ufes_20_table_gives_the_papers_counts(shared, tmp_path):
    folder = tmp_path / "pad_ufes_20"
    folder.mkdir()
    (folder / "metadata.csv").symlink_to(shared / "data" / "pad_ufes_20" / "metadata.csv")
    Image.new("RGB", (2, 2)).save(tmp_path / "blank.png")
    for name in pd.read_csv(folder / "metadata.csv")["img_id"]:
        (folder / name).symlink_to(tmp_path / "blank.png")
    cases = PadUfes20().load(tmp_path)
    assert counts(cases.labels) == {"BCC": 845, "MEL": 52, "NEV": 244, "BK": 235, "ACK": 730, "SCC": 192}
    cases = cases.subset(np.isin(cases.labels, CLASSES))
    sex = cases.attributes["sex"]
    assert counts(sex) == {"female": 510, "male": 509, "missing": 357}
    assert [len(set(cases.groups[sex == each])) for each in ("female", "male")] == [313, 290]
    assert np.histogram(cases.attributes["age"], [0, 40, 60, 200])[0].tolist() == [209, 467, 700]
    assert set(cases.labels[pd.isna(sex)]) == {"NEV", "BK"}
    assert np.array_equal(pd.isna(cases.attributes["skin_type"]), pd.isna(sex))


def test_the_real_milk10k_gives_its_published_counts_in_both_views(shared):
    cases = Milk10k().load(shared / "data")
    assert counts(cases.domains) == {"milk10k_clinical": 5240, "milk10k_dermoscopic": 5240}
    assert set(counts(cases.groups).values()) == {2}
    clinical = cases.subset(cases.domains == "milk10k_clinical")
    supported = {"BCC": 2522, "MEL": 450, "NEV": 746, "BK": 544}
    others = {"akiec": 303, "SCCKA": 473, "df": 52, "INF": 50, "vasc": 47, "BEN_OTH": 44, "MAL_OTH": 9}
    assert counts(clinical.labels) == supported | others
    assert cases.inputs[["age", "sex", "site"]].isna().sum().tolist() == [40, 0, 62]

    def brightness(tone):
        paths = clinical.inputs["path"][clinical.attributes["skin_tone"] == tone][:100]
        return np.mean([np.median(Image.open(path).convert("L")) for path in paths])

    assert brightness("0-1 (darkest)") < brightness("3") < brightness("5 (lightest)")


def test_milk10ks_held_out_lesions_pair_up_across_views_whatever_the_row_order(data):
    rest = Milk10k(lesions="rest").load(data)
    edit(Milk10k, data, lambda table: table[::-1])
    close, far = (Milk10k(view=view, lesions="held_out").load(data) for view in ("dermoscopic", "clinical"))
    assert (close.ids.tolist(), close.labels.tolist()) == (far.ids.tolist(), far.labels.tolist())
    assert not set(close.inputs["digest"]) & set(far.inputs["digest"])
    assert len(close) > 0 < len(rest)
    assert sorted([*set(rest.groups), *close.groups]) == sorted(set(Milk10k().load(data).groups))


def test_milk10ks_diagnoses_are_matched_by_lesion_and_not_by_row(data):
    expected, path = content(Milk10k().load(data)), next(data.glob("milk10k/*GroundTruth.csv"))
    truth = pd.read_csv(path)
    truth.assign(lesion_id=truth["lesion_id"].str.lower())[::-1].to_csv(path, index=False)
    assert content(Milk10k().load(data)) == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (with_cell(3, "VASC", 1), "GroundTruth.csv, line 5: .* must hold one 1"),
        (with_cell(3, "DF", None), "GroundTruth.csv, line 5: .* must hold one 1"),
        (lambda truth: truth[1:], "line 2: lesion_id 'DRAWN_IL_0000001' has no row in .*GroundTruth.csv"),
        (lambda truth: truth.iloc[[0, 0]], "GroundTruth.csv, line 3: lesion_id repeats"),
    ],
)
def test_a_milk10k_lesion_without_one_clear_diagnosis_is_named(data, change, message):
    path = next(data.glob("milk10k/*GroundTruth.csv"))
    change(pd.read_csv(path)).to_csv(path, index=False)
    with pytest.raises(InputError, match=message):
        Milk10k().load(data)
    path.unlink()
    with pytest.raises(InputError, match=r"there is no MILK10k_Training_GroundTruth\.csv"):
        Milk10k().load(data)


def test_every_derm7pt_diagnosis_and_site_is_harmonised(data):
    depths = ["(in situ)", "(less than 0.76 mm)", "(0.76 to 1.5 mm)", "(more than 1.5 mm)", "metastasis", ""]
    nevi = ["clark", "reed or spitz", "dermal", "blue", "congenital", "combined", "recurrent"]
    others = ["vascular lesion", "lentigo", "dermatofibroma", "melanosis", "miscellaneous"]
    diagnoses = ["basal cell carcinoma", "seborrheic keratosis", *others]
    diagnoses += [f"melanoma {depth}" for depth in depths] + [f"{kind} nevus" for kind in nevi]
    sites = ["back", "abdomen", "chest", "buttocks", "lower limbs", "upper limbs"]
    sites += ["head neck", "acral", "genital areas", "back"]
    edit(Derm7pt, data, lambda table: table.assign(diagnosis=diagnoses, location=2 * sites))
    cases = Derm7pt(dermoscopy_only=True).load(data)
    assert cases.labels.tolist() == ["BCC", "BK", *others, *6 * ["MEL"], *7 * ["NEV"]]
    limbs = ["lower_limb", "upper_limb"]
    assert cases.inputs["site"][:9].tolist() == [*4 * ["trunk"], *limbs, "head_neck", "acral", "genital"]
    assert cases.inputs["age"].isna().all()


def test_derm7pt_keeps_both_views_of_a_case_together_despite_its_quirks(data):
    edit(Derm7pt, data, with_cell(0, "clinic", "DRw/drw002.JPG"))
    edit(Derm7pt, data, with_cell(1, "clinic", "DRW/Drw005.jpg"))
    (other := data / "derm7pt" / "release_v0" / "images" / "ABC").mkdir()
    Image.new("RGB", (900, 900)).save(other / "Drw002.jpg")
    cases = Derm7pt().load(data)
    paths = dict(zip(cases.ids, cases.inputs["path"], strict=True))
    assert counts(cases.groups) == {f"case-{number}": 2 for number in range(1, 21)}
    assert re.search(r"DRW.Drw002\.jpg$", paths["case-1-clinic"])
    assert paths["case-2-clinic"] == paths["case-2-derm"]
    assert Derm7pt(dermoscopy_only=True).load(data).ids.tolist() == [f"case-{n}-derm" for n in range(1, 21)]


def test_ddi_diagnoses_are_a_setting(data):
    diseases = [
        "nodular-melanoma-(nm)",
        "solar-lentigo",
        "blue-nevus",
        "basal-cell-carcinoma-nodular",
        "wart",
    ]
    edit(Ddi, data, lambda table: table.assign(disease=4 * diseases, skin_tone=[12, 34, 56, 56] * 5))
    edit(Ddi, data, lambda table: table.rename(columns={"malignant": "malignancy(malig=1)"}))
    cases = Ddi().load(data)
    assert cases.labels[:5].tolist() == ["MEL", "BK", "NEV", "BCC", "wart"]
    assert cases.attributes["skin_type"][:3].tolist() == ["I-II", "III-IV", "V-VI"]
    assert Ddi(diagnoses={"BK": ["wart"]}).load(data).labels[:5].tolist() == [
        "MEL",
        "solar-lentigo",
        "NEV",
        "BCC",
        "BK",
    ]
    with pytest.raises(InputError, match="'melanoma' under both MEL and BK"):
        Ddi(diagnoses={"BK": ["melanoma"]})


@pytest.mark.parametrize("dataset", DATASETS)
def test_a_table_as_a_spreadsheet_saves_it_reads_the_same(dataset, data):
    expected, path = content(dataset().load(data)), table_of(dataset, data)
    table = pd.read_csv(path).rename(columns=lambda name: f" {name.upper()}")
    for column in table.columns.intersection(
        [" DX", " DIAGNOSIS", " DIAGNOSTIC", " DISEASE", " SEX", " GENDER"]
    ):
        table[column] = table[column].str.title() + " "
    text = table.to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n")
    path.write_text(f"Skin lesions\r\n\r\n{text}\r\n", encoding="utf-8-sig", newline="")
    assert content(dataset().load(data)) == expected


@pytest.mark.parametrize(("name", "separator"), [("HAM10000_metadata", ","), ("ham10000_METADATA.tab", "\t")])
def test_ham10000s_table_under_its_other_names(data, name, separator):
    expected, path = content(Ham10000().load(data)), table_of(Ham10000, data)
    pd.read_csv(path).to_csv(path.with_name(name), sep=separator, index=False)
    path.unlink()
    assert content(Ham10000().load(data)) == expected


def test_the_kaggle_copy_has_images_twice_and_no_places(data):
    expected = content(Ham10000().load(data))
    edit(Ham10000, data, lambda table: table.drop(columns="dataset"))
    shutil.copytree(data / "ham10000" / "HAM10000_images_part_1", data / "ham10000" / "again")
    assert content(Ham10000().load(data)) == expected
    with pytest.raises(InputError, match=r"no 'dataset' column.*places_as_domains: false"):
        Ham10000(places_as_domains=True).load(data)


@pytest.mark.parametrize("dataset", DATASETS)
def test_images_are_found_by_stem_wherever_they_lie(dataset, data, tmp_path):
    before = dataset().load(data)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    for path in [*(data / dataset.NAME).rglob("*.jpg"), *(data / dataset.NAME).rglob("*.png")]:
        path.rename(elsewhere / f"{path.stem.swapcase()}.JPEG")
    (data / dataset.NAME / "images").symlink_to(elsewhere)
    (elsewhere / "loop").symlink_to(data / dataset.NAME)
    assert content(dataset().load(data)) == content(before)


def test_the_fingerprint_follows_images_masks_and_metadata(data):
    seen = [Ham10000().load(data).fingerprint]
    Image.new("RGB", (9, 9)).save(next(data.glob("ham10000/*/*.jpg")))
    seen.append(Ham10000().load(data).fingerprint)
    shutil.rmtree(data / "ham10000" / "HAM10000_segmentations_lesion_tschandl")
    seen.append(Ham10000().load(data).fingerprint)
    edit(Ham10000, data, with_cell(0, "localization", "genital"))
    assert len({*seen, Ham10000().load(data).fingerprint}) == 4


def test_missing_images_are_counted_and_can_be_allowed(data):
    whole = PadUfes20().load(data)
    for path in whole.inputs["path"][whole.labels == "BCC"][:2]:
        shutil.move(path, data)
    with pytest.raises(InputError, match=rf"2 of the {len(whole)} images.*allow_missing_images: true"):
        PadUfes20().load(data)
    cases, bcc = PadUfes20(allow_missing_images=True).load(data), counts(whole.labels)["BCC"]
    assert len(cases) == len(whole) - 2
    assert cases.absent == {"BCC": 2} and f"BCC {bcc - 2} of {bcc}" in cases.notes[0]


@pytest.mark.parametrize(
    ("dataset", "advice"),
    [
        (Ham10000, "reliaudit-skin-download ham10000"),
        (Milk10k, "reliaudit-skin-download milk10k"),
        (PadUfes20, "reliaudit-skin-download pad_ufes_20"),
        (Derm7pt, "apply at https://derm.cs.sfu.ca .* into .*derm7pt/"),
        (Ddi, "apply to Stanford AIMI .* into .*ddi/"),
    ],
)
def test_a_missing_dataset_says_how_to_get_it(dataset, advice, tmp_path):
    with pytest.raises(InputError, match=advice):
        dataset().load(tmp_path / "absent")


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("dx", "mell", "dx is not understood. Unknown value 'mell'. Did you mean 'mel'"),
        ("dx", None, "dx is empty"),
        ("lesion_id", None, "lesion_id is empty"),
        ("image_id", "drawn_0000000", "image_id repeats 'drawn_0000000'"),
        ("sex", "mael", "sex .* 'mael'"),
        ("localization", "knee", "localization .* 'knee'"),
        ("age", "old", "age is 'old'"),
        ("age", "-5", "age is '-5"),
    ],
)
def test_a_bad_cell_is_named_with_its_line(data, column, value, message):
    edit(Ham10000, data, with_cell(3, column, value))
    with pytest.raises(InputError, match=f"HAM10000_metadata.csv, line 5: {message}"):
        Ham10000().load(data)


def png_claiming(side):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
        + chunk(b"IDAT")
    )


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (b"", "not an image"),
        (b"<html>", "not an image"),
        (png_claiming(11_000), "limit"),
        (png_claiming(10**6), "limit"),
    ],
    ids=["empty", "text", "large", "huge"],
)
def test_a_corrupt_or_oversize_image_is_refused_on_loading(data, image, message):
    (data / "ddi" / "000003.png").write_bytes(image)
    with pytest.raises(InputError, match=rf"000003\.png.*{message}"):
        Ddi().load(data)


def test_accents_match_however_they_were_saved(data):
    """macOS writes an accent apart from its letter, and a spreadsheet writes the two as one."""
    joined, apart = "m\u00e9lanome", "me\u0301lanome"
    table = pd.read_csv(data / "ddi" / "ddi_metadata.csv")
    (data / "ddi" / table["DDI_file"][0]).rename(data / "ddi" / f"{apart}.jpg")
    table.loc[0, ["DDI_file", "disease"]] = f"{joined}.png", apart
    table.to_csv(data / "ddi" / "ddi_metadata.csv", index=False)
    cases = Ddi(diagnoses={"MEL": [joined]}).load(data)
    assert (len(cases), cases.labels[0]) == (len(table), "MEL")


@pytest.mark.parametrize("settings", [{"drawn": 0}, {"drawn": True}, {"allow_missing_images": "no"}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        Ddi(**settings)


def test_only_drawn_cases_are_synthetic_and_they_leave_the_data_folder_alone(data):
    before = sorted(data.rglob("*"))
    drawn, read = Ddi(drawn=5).load(data), Ddi().load(data)
    assert (len(drawn), drawn.synthetic) == (5, True)
    assert (len(read), read.synthetic) == (20, False)
    assert sorted(data.rglob("*")) == before
    assert Ddi(drawn=20).load(data).fingerprint == read.fingerprint
