import hashlib
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import torch
from support.scans import LARGE
from support.zoo import serving_zoo

from monai_nodule import InputError, Scorer, open_scan
from monai_nodule.cli.main import main
from monai_nodule.files import write_bytes
from monai_nodule.scoring import bundles
from monai_nodule.scoring.bundles import SHIPPED
from monai_nodule.zoo import contents
from monai_nodule.zoo.fetching import fetch
from monai_nodule.zoo.index import read_index
from monai_nodule.zoo.packing import pack

MCN = "lung_nodule_mcn"


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def change(path, **values):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | values))


@pytest.fixture
def own(tmp_path):
    return shutil.copytree(SHIPPED / MCN, tmp_path / "own" / MCN)


@pytest.fixture
def zoo(own, tmp_path):
    pack(own, tmp_path / "zoo")
    with serving_zoo(tmp_path / "zoo") as address:
        yield address


def test_a_bundle_fetched_alone_runs_alone(scorer, phantom_file, tmp_path, capsys, monkeypatch):
    assert main(["zoo", "pack", "--out", str(tmp_path / "zoo")]) == 0
    for entry in read_index(str(tmp_path / "zoo")):
        assert (
            hashlib.sha256((tmp_path / "zoo" / f"{entry.name}_v{entry.version}.zip").read_bytes()).hexdigest()
            == entry.sha256
        )
    capsys.readouterr()
    with serving_zoo(tmp_path / "zoo") as address:
        assert main(["zoo", "list", "--index", address]) == 0
        assert len(capsys.readouterr().out.splitlines()) == 4
        assert (
            main(["zoo", "fetch", "combined", "--index", f"{address}/index.json", "--out", str(tmp_path / "mine")]) == 0
        )
    assert "can run code" in capsys.readouterr().err
    monkeypatch.setattr(bundles, "SHIPPED", tmp_path / "gone")
    assert Scorer(bundles=tmp_path / "mine", device="cpu").score(open_scan(phantom_file), [LARGE]) == scorer.score(
        open_scan(phantom_file), [LARGE]
    )


def test_a_new_version_replaces_the_old_wholly_and_a_version_never_changes(zoo, own, tmp_path):
    (own / "results.csv").write_text("Doe")
    assert pack(own, tmp_path / "zoo") == read_index(zoo)
    fetch(zoo, MCN, tmp_path / "mine")
    (own / "models" / "size_alone.json").unlink()
    with pytest.raises(InputError, match="Raise the version"):
        pack(own, tmp_path / "zoo")
    change(own / "configs" / "metadata.json", version="0.2.0+abc")
    pack(own, tmp_path / "zoo")
    for version, expected, has_file in (
        (None, "0.2.0+abc", False),
        (read_index(zoo)[0].version, read_index(zoo)[0].version, True),
    ):
        fetch(zoo, MCN, tmp_path / "mine", version=version)
        assert Scorer(bundles=tmp_path / "mine").model.version == expected
        assert (tmp_path / "mine" / MCN / "models" / "size_alone.json").exists() == has_file


@pytest.mark.parametrize("damage", [lambda content: content[:-1], lambda content: content + b"0", lambda _: b"<html>"])
def test_a_damaged_download_leaves_the_folder_as_it_was(zoo, tmp_path, damage):
    archive = tmp_path / "zoo" / fetch(zoo, MCN, tmp_path / "mine").archive
    before = files(tmp_path / "mine")
    archive.write_bytes(damage(archive.read_bytes()))
    with pytest.raises(InputError, match="SHA-256"):
        fetch(zoo, MCN, tmp_path / "mine")
    assert files(tmp_path / "mine") == before


def test_a_bundle_of_ones_own_is_replaced_only_when_asked(zoo, own, tmp_path):
    fetch(zoo, MCN, tmp_path / "mine")
    change(tmp_path / "mine" / MCN / "models" / "calibration.json", slope=2)
    for folder in (own.parent, tmp_path / "mine"):
        with pytest.raises(InputError, match="--overwrite"):
            fetch(zoo, MCN, folder)
    assert fetch(zoo, MCN, tmp_path / "mine", overwrite=True)


def test_neither_an_index_nor_an_archive_can_name_another_place(zoo, tmp_path):
    index = tmp_path / "zoo" / "index.json"
    (entry,) = json.loads(index.read_bytes())["bundles"]
    with zipfile.ZipFile(path := tmp_path / "zoo" / entry["archive"], "a") as archive:
        archive.writestr("../elsewhere", "")
    matching = {"sha256": hashlib.sha256(path.read_bytes()).hexdigest(), "bytes": path.stat().st_size}
    for values, cause in (
        (matching, "outside its folder"),
        ({"version": "../1"}, "no bundle"),
        ({"name": ".."}, "no bundle"),
    ):
        change(index, bundles=[entry | values])
        with pytest.raises(InputError, match=cause):
            fetch(zoo, MCN, tmp_path / "mine")
    assert not files(tmp_path / "mine")


def test_weights_are_loaded_as_plain_tensors_only(own):
    torch.save({"weights": own}, own / "models" / "model.pt")
    with pytest.raises(InputError, match="Can't read"):
        Scorer(bundles=own, device="torch-cpu")


def test_monai_downloads_from_a_hub(zoo, tmp_path):
    pytest.importorskip("huggingface_hub", reason="needs the dev extra")
    command = (
        f"-m monai.bundle download {MCN} --source huggingface_hub --repo lab/{MCN} --bundle_dir {tmp_path / 'mine'}"
    )
    subprocess.run(
        [sys.executable, *command.split()],
        env=os.environ | {"HF_ENDPOINT": zoo, "HF_HOME": str(tmp_path / "cache")},
        check=True,
    )
    assert files(tmp_path / "zoo" / "hub" / MCN).items() <= files(tmp_path / "mine" / MCN).items()


def add_users_files(root):
    names = [".git/HEAD", ".gitattributes", "README.md", "configs/mine.json", "models/epoch3.pt", "docs/notes.txt"]
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("mine")
    return {Path(name): b"mine" for name in names}


def pack_a_smaller_version(bundle, zoo):
    (bundle / "models" / "size_alone.json").unlink()
    change(bundle / "configs" / "metadata.json", version="9.0.0")
    (entry,) = pack(bundle, zoo)
    with zipfile.ZipFile(zoo / entry.archive) as archive:
        return {Path(name).relative_to(MCN): archive.read(name) for name in archive.namelist()}


def test_packing_again_keeps_a_checkout_and_drops_what_the_old_version_had(own, tmp_path):
    pack(own, tmp_path / "zoo")
    mine = add_users_files(hub := tmp_path / "zoo" / "hub" / MCN)
    packed = pack_a_smaller_version(own, tmp_path / "zoo")
    assert files(hub) == packed | mine


@pytest.mark.parametrize("name", [f"hub/{MCN}/docs/README.md", f"{MCN}_v9.0.0.zip"])
def test_packing_never_replaces_a_users_file(own, tmp_path, name):
    pack(own, tmp_path / "zoo")
    (tmp_path / "zoo" / name).write_text("mine")
    before = files(tmp_path / "zoo")
    with pytest.raises(InputError, match=f"{name} is a file of your own"):
        pack_a_smaller_version(own, tmp_path / "zoo")
    assert files(tmp_path / "zoo") == before


@pytest.mark.parametrize("overwrite", [False, True])
def test_fetching_again_keeps_the_users_other_files(zoo, own, tmp_path, overwrite):
    fetch(zoo, MCN, tmp_path / "mine")
    mine = add_users_files(root := tmp_path / "mine" / MCN)
    packed = pack_a_smaller_version(own, tmp_path / "zoo")
    fetch(zoo, MCN, tmp_path / "mine", overwrite=overwrite)
    (root / ".fetched").unlink()
    assert files(root) == packed | mine


def test_overwriting_a_trained_bundle_leaves_none_of_its_fits_and_all_other_files(zoo, own, tmp_path):
    mine = add_users_files(root := shutil.copytree(own, tmp_path / "mine" / MCN))
    packed = pack_a_smaller_version(own, tmp_path / "zoo")
    fetch(zoo, MCN, tmp_path / "mine", overwrite=True)
    (root / ".fetched").unlink()
    assert files(root) == packed | mine


def test_a_fetch_never_writes_through_a_link(zoo, own, tmp_path):
    (root := tmp_path / "mine" / MCN).mkdir(parents=True)
    (root / "models").symlink_to(own / "models")
    with pytest.raises(InputError, match="models is a file of your own"):
        fetch(zoo, MCN, tmp_path / "mine", overwrite=True)
    assert list(root.iterdir()) == [root / "models"]


def test_a_bundle_that_the_first_release_fetched_is_updated_unasked(zoo, own, tmp_path):
    root = shutil.copytree(own, tmp_path / "mine" / MCN)
    everything = b"".join(bytes(name) + content for name, content in sorted(files(root).items()))
    (root / ".fetched").write_text(hashlib.sha256(everything).hexdigest())
    (root / ".git").mkdir()
    (root / ".git" / "HEAD").write_text("mine")
    packed = pack_a_smaller_version(own, tmp_path / "zoo")
    fetch(zoo, MCN, tmp_path / "mine")
    assert files(root).keys() == {*packed, Path(".fetched"), Path(".git/HEAD")}


def test_a_fetch_that_is_cut_off_does_not_load_and_can_be_repeated(zoo, own, tmp_path, monkeypatch):
    def write_until_the_weights(path, content):
        if path.name == "model.pt":
            raise OSError(28, "No space left on device")
        write_bytes(path, content)

    fetch(zoo, MCN, tmp_path / "mine")
    change(own / "models" / "calibration.json", slope=2)
    pack_a_smaller_version(own, tmp_path / "zoo")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(contents, "write_bytes", write_until_the_weights)
        fetch(zoo, MCN, tmp_path / "mine")
    with pytest.raises(InputError):
        Scorer("mcn", bundles=tmp_path / "mine", device="cpu")
    fetch(zoo, MCN, tmp_path / "mine")
    assert Scorer(bundles=tmp_path / "mine", device="cpu").model.version == "9.0.0"
