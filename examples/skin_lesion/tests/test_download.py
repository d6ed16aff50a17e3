import functools
import hashlib
import http.server
import io
import stat
import threading
import zipfile

import pytest
from typer.testing import CliRunner

from reliaudit_skin_lesion import download
from reliaudit_skin_lesion.datasets.pad_ufes_20 import PadUfes20
from reliaudit_skin_lesion.download import Release, Remote


class Mirror:
    """A server on loopback that stands in for PAD-UFES-20's host."""

    def __init__(self, folder):
        self.folder, self.requests, self.files = folder, [], []
        self.refused = "python-requests"
        mirror = self

        class Handler(http.server.SimpleHTTPRequestHandler):
            def do_GET(self):
                if self.headers["User-Agent"].startswith(mirror.refused):
                    self.send_error(403)
                else:
                    super().do_GET()

            def log_request(self, *status):
                mirror.requests.append(self.path)

        handler = functools.partial(Handler, directory=folder)
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)

    def publish(self, name, content, algorithm="sha256"):
        (self.folder / name).write_bytes(content)
        checksum = f"{algorithm}:{hashlib.new(algorithm, content).hexdigest()}"
        self.files.append(Remote(name, f"http://127.0.0.1:{self.server.server_port}/{name}", checksum))


@pytest.fixture(autouse=True)
def mirror(tmp_path, monkeypatch):
    (tmp_path / "served").mkdir()
    mirror = Mirror(tmp_path / "served")
    monkeypatch.setattr(download, "OPEN", {"pad_ufes_20": Release("Drawn for a test.", mirror.files)})
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("RELIAUDIT_DATA", str(tmp_path / "new"))
    threading.Thread(target=mirror.server.serve_forever, args=(0.01,), daemon=True).start()
    yield mirror
    mirror.server.shutdown()
    mirror.server.server_close()


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def run(*arguments):
    return CliRunner().invoke(download.app, arguments)


def files_in(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())


def test_a_download_can_be_read_and_is_not_repeated(mirror, drawn_data, tmp_path):
    source = drawn_data / "pad_ufes_20"
    mirror.publish("metadata.csv", (source / "metadata.csv").read_bytes())
    images = {path.relative_to(source).as_posix(): path.read_bytes() for path in source.rglob("*.png")}
    mirror.publish("images.zip", zipped(images), "md5")
    result = run()
    assert result.exit_code == 0
    assert all(
        text in result.output for text in ("100%", "Drawn for a test", "derm.cs.sfu.ca", "Stanford AIMI")
    )
    assert PadUfes20().load(tmp_path / "new").fingerprint == PadUfes20().load(drawn_data).fingerprint
    (tmp_path / "new" / "pad_ufes_20" / "images.zip").unlink()
    assert run("pad_ufes_20").exit_code == 0
    assert mirror.requests == ["/metadata.csv", "/images.zip"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [(lambda path: path.write_text("other"), "SHA256 hash"), (lambda path: path.unlink(), "404")],
)
def test_a_changed_or_absent_file_fails_and_leaves_nothing(mirror, tmp_path, spoil, message):
    mirror.publish("metadata.csv", b"a,b\n")
    spoil(mirror.folder / "metadata.csv")
    result = run()
    assert result.exit_code == 3
    assert "Cannot download metadata.csv" in result.output
    assert message in result.output
    assert files_in(tmp_path / "new") == []


def test_a_refusal_gives_a_manual_route_that_works(mirror, tmp_path):
    content = zipped({"first.png": b"x"})
    mirror.publish("images.zip", content)
    mirror.refused, wanted = "reliaudit-skin-lesion/", tmp_path / "new" / "pad_ufes_20" / "images.zip"
    result = run()
    assert result.exit_code == 3
    assert f"open {mirror.files[0].url} in a browser, save the file as {wanted}" in result.output
    wanted.write_bytes(content)
    assert run().exit_code == 0
    assert files_in(wanted.with_suffix("")) == ["first.png"]


def test_a_file_of_the_users_is_never_replaced(mirror, data):
    mirror.publish("metadata.csv", b"a,b\n")
    before = (data / "pad_ufes_20" / "metadata.csv").read_bytes()
    result = run("--data", str(data))
    assert (result.exit_code, mirror.requests) == (2, [])
    assert "is not the published file" in result.output
    assert (data / "pad_ufes_20" / "metadata.csv").read_bytes() == before


def link(name):
    member = zipfile.ZipInfo(name)
    member.external_attr = stat.S_IFLNK << 16
    return member


@pytest.mark.parametrize(
    "name", ["../out.png", "a/../../out.png", "..\\out.png", "{tmp}/out.png", link("out.png")]
)
def test_an_archive_that_leads_out_of_its_folder_is_refused(mirror, tmp_path, name):
    name = name.format(tmp=tmp_path) if isinstance(name, str) else name
    mirror.publish("images.zip", zipped({"fine.png": b"x", name: b"x"}))
    result = run()
    assert result.exit_code == 2
    assert "is a link or leads out of the folder" in result.output
    assert files_in(tmp_path) == ["images.zip", "images.zip"]


def test_an_archive_past_the_size_limit_is_refused(mirror, tmp_path, monkeypatch):
    monkeypatch.setattr(download, "_MOST_BYTES", 1000)
    mirror.publish("images.zip", zipped({"zeros.png": bytes(1001)}))
    assert "1,001 is past the limit" in run().output
    assert files_in(tmp_path / "new") == ["images.zip"]


def test_a_damaged_archive_leaves_no_half_folder(mirror, tmp_path):
    content = zipped({"first.png": b"x", "second.png": bytes(range(200))})
    mirror.publish("images.zip", content[:120] + b"????" + content[124:])
    assert "Cannot unpack" in run().output
    assert files_in(tmp_path / "new") == ["images.zip"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("derm7pt", "derm.cs.sfu.ca"), ("ddi", "Stanford AIMI"), ("pad_ufes", "Did you mean 'pad_ufes_20'")],
)
def test_other_names_get_advice_and_no_download(mirror, name, message):
    mirror.publish("metadata.csv", b"a,b\n")
    result = run("pad_ufes_20", name)
    assert (result.exit_code, mirror.requests) == (2, [])
    assert message in result.output
