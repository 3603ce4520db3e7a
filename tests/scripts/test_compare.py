import numpy as np
import pytest

from eigenpose.decomposition import build_eigenspace, compare_eigenspaces, evaluate
from eigenpose.decomposition.studies.unseen import common_unseen
from eigenpose.render import render_dataset
from eigenpose.scenes import EigenposeError, angle_between_deg, angles_from_rotation, make_scene


def scene(views, model="sample:bracket"):
    return make_scene(model, views=views, size=24)


@pytest.mark.parametrize(
    ("grids", "colatitudes_deg", "rolled"),
    [
        (("healpix:2", "gl:4", "ea:3"), (0, 180), False),
        (("so3:1", "hemisphere:2"), (0, 90), False),
        (("ring:9@70", "ring:12@70", "healpix:2"), (70, 70), False),
        (("so3:1", "random:300"), (0, 180), True),
    ],
)
def test_the_test_views_are_covered_by_every_grid_and_in_none(grids, colatitudes_deg, rolled):
    scenes = list(map(scene, grids))
    rotations = common_unseen(scenes).grid.rotations()
    _, colatitude, roll = np.degrees(angles_from_rotation(rotations))
    low, high = colatitudes_deg
    assert low - 1e-6 <= colatitude.min() and colatitude.max() <= high + 1e-6
    # The chance that 300 random directions leave a cap of 20 degrees empty is 1 in 10 000.
    assert colatitude.min() < low + 20 and colatitude.max() > high - 20
    assert (np.cos(np.radians(roll)).min() < 0.99) == rolled
    for each in scenes:
        assert angle_between_deg(rotations[:, None], each.grid.rotations()).min() > 1e-4


def test_one_model_is_built_in_every_combination(cli, tmp_path):
    words = "--views", "ring:8,ring:24", "--k", 2, 6, "--size", 24, "-o", tmp_path / "plot.png"
    rows = cli("compare", "sample:bracket", *words, "--json").json["rows"]
    built = [(row["views"], row["k"]) for row in rows]
    assert built == [("ring:8", 2), ("ring:8", 6), ("ring:24", 2), ("ring:24", 6)]
    # Random azimuths are a quarter of a step from the nearest view, in the median.
    assert rows[1]["nearest_median_deg"] == pytest.approx(45 / 4, rel=0.25)
    assert rows[3]["nearest_median_deg"] == pytest.approx(15 / 4, rel=0.25)
    assert rows[1]["energy"] > rows[3]["energy"] and rows[1]["test_energy"] < rows[3]["test_energy"]
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_files_are_compared_and_only_our_plot_is_replaced(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, views in (("a", "ring:8"), ("$b_^$", "ring:18")):
        build_eigenspace(render_dataset(scene(views), f"{name}.zarr")).save(f"{name}.npz")
    for _ in range(2):
        lines = cli("compare", "a.npz", "$b_^$.npz").out.splitlines()
        assert [line.split()[:2] for line in lines[1:3]] == [
            ["a.npz", "ring:8"],
            ["$b_^$.npz", "ring:18"],
        ]
    (tmp_path / "mine.png").write_bytes(b"\x89PNG mine")
    assert "never replaced" in cli("compare", "a.npz", "-o", "mine.png").err
    assert "--views cannot change" in cli("compare", "a.npz", "--views", "ring:4").err


def test_given_queries_give_the_figures_of_evaluate():
    space, queries = (
        build_eigenspace(render_dataset(scene("ring:18"))),
        render_dataset(scene("ring:7")),
    )
    [row] = compare_eigenspaces([space], k=[3], queries=queries).rows
    expected = evaluate(space, queries, k=3).summary()
    assert row.median_deg == pytest.approx(expected["median_deg"])
    assert row.nearest_median_deg == pytest.approx(expected["nearest_view"]["median_deg"])
    mug = build_eigenspace(render_dataset(scene("ring:6", "sample:mug")))
    with pytest.raises(EigenposeError, match="same models"):
        compare_eigenspaces([space, mug])
    with pytest.raises(EigenposeError, match="in common"):
        common_unseen([scene("ring:6@40"), scene("ring:6@50")])
