import base64
import html
import io
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from PIL import Image

from eigenpose.core.rigid import rotation_from_rotvec_rad
from eigenpose.decomposition import build_eigenspace
from eigenpose.decomposition.pose import evaluate
from eigenpose.decomposition.pose.surface import surface_errors
from eigenpose.render import export_dataset, import_images, render_dataset
from eigenpose.scenes import EigenposeError, Model, linear_from_srgb, load_model, make_scene
from eigenpose.scripts.report import write_report
from eigenpose.scripts.report.verdict import percent

ALWAYS = {"contact-sheet", "view-grid", "manifold", "eigenimages", "energy", "ambiguity-map"}
ALWAYS |= {"viewer"}
TESTED = {"error-map", "errors", "error-k", "worst"}
HOSTILE = "<img src=x onerror=alert(1)><script>&\"'{{7*7}}"
# Loads the report at a phone's width, since a headless window cannot be that narrow.
PROBE = """<iframe src="report.html" style="width:360px;height:700px"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document, canvas = page.querySelector(".manifold canvas");
  const blank = Object.assign(document.createElement("canvas"),
                              {width: canvas.width, height: canvas.height}).toDataURL();
  const before = canvas.toDataURL();
  canvas.dispatchEvent(new PointerEvent("pointerdown", {clientX: 10}));
  canvas.dispatchEvent(new PointerEvent("pointermove", {clientX: 90}));
  const dragged = canvas.toDataURL();
  canvas.dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowUp"}));
  const viewer = page.querySelector(".viewer canvas");
  for (const key of ["ArrowDown", "ArrowRight"])
    for (let i = 0; i < 9; i++) viewer.dispatchEvent(new KeyboardEvent("keydown", {key}));
  Object.assign(page.querySelector(".viewer input"), {value: 60}).dispatchEvent(new Event("input"));
  document.querySelector("pre").textContent = JSON.stringify({
    title: page.querySelector("h1").textContent,
    pictures: new Set([blank, before, dragged, canvas.toDataURL()]).size,
    drawing: viewer.toDataURL(),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    broken: [...page.images].filter((image) => !image.naturalWidth).length,
    scripts: page.scripts.length,
    fetched: frames[0].performance.getEntriesByType("resource").length,
  });
};
</script>"""


def render(model="sample:bracket", path=None, **options):
    return render_dataset(make_scene(model, **({"views": "ring:36", "size": 48} | options)), path)


def parts(page):
    return set(re.findall(r'<figure class="card ([\w-]+)', page.read_text(encoding="utf-8")))


@pytest.fixture(scope="module")
def ring():
    dataset = render()
    return dataset, build_eigenspace(dataset), render(views="ring:35")


def test_the_verdict_quotes_the_evaluation(ring, tmp_path):
    dataset, space, queries = ring
    verdict = write_report(space, page := tmp_path / "r.html", queries=queries, dataset=dataset)
    errors = evaluate(space, queries).error_deg
    assert verdict.tone == "yes" and errors.max() < 5
    assert f"{np.median(errors):.2f}\u00b0" in verdict.sentence
    assert verdict.sentence in page.read_text(encoding="utf-8")
    assert parts(page) == ALWAYS | TESTED | {"spectrum"}


def test_a_poor_eigenspace_is_not_trusted(tmp_path):
    space, queries = build_eigenspace(render(views="so3:1"), k=3), render(views="random:40")
    verdict = write_report(space, tmp_path / "r.html", queries=queries)
    assert verdict.tone == "no" and "of the test images failed" in verdict.notes[0]


def test_the_training_views_are_no_proof(ring, tmp_path):
    dataset, space, _ = ring
    assert write_report(space, tmp_path / "r.html", queries=dataset).tone == "untested"


def test_a_symmetric_part_is_right_only_up_to_its_symmetry(tmp_path):
    box = trimesh.creation.box((3, 2, 1))
    dataset = render(Model(box.vertices, box.faces))
    verdict = write_report(build_eigenspace(dataset), tmp_path / "r.html", dataset=dataset)
    assert verdict.tone == "partly" and "symmetry" in verdict.answer


def test_a_plain_miss_is_never_excused_as_a_symmetry(tmp_path):
    """A turn about a long part's own axis hardly moves its surface, but is a miss all the same."""
    bracket = load_model("sample:bracket")
    dataset = render(Model(bracket.vertices * (1, 1, 8), bracket.faces))
    space = build_eigenspace(dataset)
    queries = render_dataset(make_scene(dataset.model(), views="ring:35", size=48))
    queries = queries.changed(model_hash=dataset.record.model_hash)
    result = evaluate(space, queries)
    turned = result.true_rotations @ rotation_from_rotvec_rad(np.radians([0, 0, 6.7]))
    surface = surface_errors(dataset.model(), result.true_rotations, turned)
    missed = replace(result, rotations=turned, surface_error=surface)
    verdict = write_report(space, page := tmp_path / "r.html", queries=queries, evaluation=missed)
    assert verdict.tone == "no" and "equivalent" not in page.read_text(encoding="utf-8")


def test_a_folder_that_was_moved_still_finds_its_dataset_and_model(tmp_path):
    (first := tmp_path / "first" / "models").mkdir(parents=True)
    ball = trimesh.creation.icosphere(1)
    ball.visual.vertex_colors = np.random.default_rng(0).integers(40, 255, (42, 3), "u1")
    ball.export(first / "ball.ply")
    dataset = render(first / "ball.ply", first.parent / "sets" / "a.zarr", size=24)
    build_eigenspace(dataset).save(first.parent / "spaces" / "a.npz")
    moved = first.parent.rename(tmp_path / "second")
    verdict = write_report(moved / "spaces" / "a.npz", page := tmp_path / "r.html")
    assert "unseen images" in verdict.sentence
    assert tmp_path.name not in page.read_text(encoding="utf-8")


def test_the_command_tests_what_it_can_and_says_when_it_cannot(tmp_path, cli):
    build_eigenspace(render(path=tmp_path / "a.zarr")).save(tmp_path / "a.npz")
    command = "report", tmp_path / "a.npz", "-o", (page := tmp_path / "r.html"), "--json"
    assert "unseen images" in cli(*command).json["summary"]
    shutil.rmtree(tmp_path / "a.zarr")
    render("sample:mug", tmp_path / "a.zarr")  # another dataset has taken its place
    assert cli(*command).json["verdict"] == "untested"
    assert parts(page) == ALWAYS | {"spectrum"}


def test_new_views_of_a_coloured_model_come_only_from_the_unchanged_file(tmp_path):
    def save(seed):
        ball = trimesh.creation.icosphere(1)
        ball.visual.vertex_colors = np.random.default_rng(seed).integers(40, 255, (42, 3), "u1")
        ball.export(tmp_path / "ball.ply")

    save(0)
    space = build_eigenspace(render(tmp_path / "ball.ply", tmp_path / "a.zarr", unit="mm"))
    verdict = write_report(space, tmp_path / "r.html")
    assert verdict.tone == "yes" and "unseen images" in verdict.sentence
    save(1)
    assert "held-out images" in write_report(space, tmp_path / "r.html").sentence


def test_photographs_are_tested_on_every_second_view(tmp_path):
    photos = import_images(export_dataset(render(views="ring:72"), tmp_path / "p"), views="ring:72")
    verdict = write_report(build_eigenspace(photos), tmp_path / "r.html", dataset=photos)
    assert verdict.tone == "yes" and "36 held-out images" in verdict.sentence


def test_a_sphere_of_lights_adds_its_grid_and_the_overlap(tmp_path):
    space = build_eigenspace(render(views="ring:12", lights="healpix:1", size=24))
    write_report(space, tmp_path / "r.html")
    assert parts(tmp_path / "r.html") >= {"light-grid", "overlap"}


def test_another_object_counts_as_a_failure(tmp_path):
    bracket, mug = render(), render("sample:mug")
    space = build_eigenspace([bracket, mug])
    mislabelled = replace(render("sample:mug", views="ring:35"), attrs=bracket.attrs)
    verdict = write_report(space, tmp_path / "r.html", queries=[mislabelled])
    assert verdict.tone == "no"
    assert "taken for mug" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_only_a_report_is_replaced(ring, tmp_path):
    (mine := tmp_path / "index.html").write_text("<p>mine</p>")
    for target in (mine, tmp_path):
        with pytest.raises(EigenposeError, match="never replaced"):
            write_report(ring[1], target)
    assert mine.read_text() == "<p>mine</p>"


def test_shares_are_not_rounded_to_all_or_none():
    shown = [percent(share).replace("\u00a0", " ") for share in (0, 0.001, 0.5, 0.999, 1)]
    assert shown == ["0 %", "< 1 %", "50 %", "> 99 %", "100 %"]


def test_in_a_browser_it_fits_a_phone_turns_relights_and_keeps_names_as_text(ring, tmp_path):
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if browser is None:
        pytest.skip("Chromium is not on PATH")
    dataset, queries = render(views="healpix:3", lights="healpix:2", size=24, ambient=0.1), ring[2]
    space = build_eigenspace(dataset)
    space = replace(space, objects=(replace(space.objects[0], name=HOSTILE),))
    write_report(space, tmp_path / "report.html", queries=queries, dataset=dataset)
    (probe := tmp_path / "probe.html").write_text(PROBE)
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--allow-file-access-from-files",
        "--dump-dom",
        "--enable-logging=stderr",
    ]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [browser, *flags, f"--user-data-dir={tmp_path / 'profile'}", probe.as_uri()]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True)
    seen = json.loads(html.unescape(re.search("<pre>(.*)</pre>", ran.stdout)[1]))
    expected = {"title": HOSTILE, "pictures": 4, "scripts": 1}
    drawing = Image.open(io.BytesIO(base64.b64decode(seen.pop("drawing").partition(",")[2])))
    assert seen == expected | {"overflow": 0, "broken": 0, "fetched": 0}
    assert "CONSOLE" not in ran.stderr
    down, right = rotation_from_rotvec_rad(np.array([[9 / 8, 0, 0], [0, -9 / 8, 0]]))
    pose = right @ down @ space.objects[0].rotations[int(0.3 * dataset.n_views)]
    light = np.array([0.75, -0.5, -(0.75**0.5) / 2]) @ pose  # 60 degrees right, and 30 up
    wanted = space.render(pose, light, normalized=True)
    shown = linear_from_srgb(np.asarray(drawing)[..., 0])
    assert np.corrcoef(shown.ravel(), wanted.ravel())[0, 1] > 0.95
