"""A small run of the published experiments."""

import json
import shutil

import numpy as np
import pytest
import trimesh

from eigenpose.decomposition import HarmonicSettings, decompose
from eigenpose.decomposition.reproduction.poses import spanned_energy
from eigenpose.scenes import EigenposeError, EigenposeWarning, load_model
from eigenpose.scripts.reproduction import EXPERIMENTS, SMALL_SIZE, reproduce


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    root = tmp_path_factory.mktemp("reproduction")
    (root / "models").mkdir()
    for name in ("bracket", "mug"):
        model = load_model(f"sample:{name}")
        trimesh.Trimesh(model.vertices, model.faces).export(root / "models" / f"{name}.stl")
    (root / "models" / "broken.stl").write_text("solid nothing")
    with pytest.warns(EigenposeWarning, match="broken.stl is left out"):
        return root, reproduce(root / "models", root / "out", setup=SMALL_SIZE)


def test_the_main_findings_hold_at_a_small_size(finished):
    root, results = finished
    assert list(results) == list(EXPERIMENTS)
    for name in ("bracket.stl", "mug.stl"):
        grids, sphere, so3, lit = (results[each][name] for each in list(EXPERIMENTS)[:4])
        gap = "EA, {} matrix: gap at k = 20, points"
        assert 0 < grids[gap.format("weighted")] < grids[gap.format("plain")]
        assert 0 <= sphere["k - k*"] <= 4
        assert (
            0 < so3["Energy recovery at k, exact, %"] - so3["Energy recovery at k, harmonic, %"] < 3
        )
        assert (
            so3["First round: energy recovery, %"] < so3["All harmonics: energy recovery, %"] < 100
        )
        assert lit["One pose: 9 harmonics recover on average, %"] > 90
    # The published median is about 90 %. Only its handle shows how the mug is turned, so it must
    # merely beat guessing, which gets 6 of the 24 poses right less than once in 2000 tries.
    for count in (1, 2, 3):
        label = f"Search, each image at unit norm: direct, {count} lit, % correct"
        assert results["lighting"]["bracket.stl"][label] >= 80
        assert results["lighting"]["mug.stl"][label] >= 100 * 6 / 24
    assert list(results["speed"]) == ["bracket.stl"]
    assert "| k, exact |" in (root / "out" / "tables.md").read_text()
    assert (root / "out" / "gaps.png").read_bytes().startswith(b"\x89PNG")


def test_a_second_run_redoes_only_what_is_missing_or_changed(finished, cli, tmp_path):
    root = shutil.copytree(finished[0], tmp_path / "copy")
    record = json.loads((root / "out" / "results.json").read_text())
    for name in ("bracket.stl", "mug.stl"):
        record["models"][name]["sphere"]["k, exact"] = -1
    (root / "out" / "results.json").write_text(json.dumps(record))
    shutil.copy(root / "models" / "bracket.stl", root / "models" / "mug.stl")
    words = "reproduce", root / "models", "-o", root / "out", "--only", "sphere", "--json"
    sphere = cli(*words, "--small").json["sphere"]
    assert sphere["bracket.stl"]["k, exact"] == -1
    assert sphere["mug.stl"]["k, exact"] == finished[1]["sphere"]["bracket.stl"]["k, exact"]
    assert "another size" in cli(*words).err


def test_a_folder_of_other_things_is_not_written_to(finished, tmp_path):
    (tmp_path / "results.json").write_text("[]")
    with pytest.raises(EigenposeError, match="something else"):
        reproduce(finished[0] / "models", tmp_path, setup=SMALL_SIZE)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["[]"]


def test_random_probes_measure_what_a_whole_round_recovers():
    images = SMALL_SIZE.images(load_model("sample:bracket"), "so3:2")
    once = HarmonicSettings(only_round=0)
    with pytest.warns(EigenposeWarning):
        result = decompose(images, method="harmonic", views="so3:2", energy=1, harmonic=once)
    left = 1 - spanned_energy(images, "so3:2")[len(result.basis) - 1]
    assert np.isclose(left, 1 - result.energy[-1], rtol=0.05)


@pytest.mark.parametrize("name", ["tables.md", "gaps.png"])
def test_a_users_file_among_the_results_is_never_replaced(finished, tmp_path, name):
    root = shutil.copytree(finished[0], tmp_path / "copy")
    (root / "out" / name).write_text("mine")
    with pytest.raises(EigenposeError, match=f"{name} exists .* never replaced"):
        reproduce(root / "models", root / "out", setup=SMALL_SIZE)
    assert (root / "out" / name).read_text() == "mine"
