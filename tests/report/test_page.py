import base64
import json
import re
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from affine import Affine
from results import FLEET, NOON, NORTH_SEA, save, sql, write_scene

from geoship.ais import match
from geoship.output import SceneRecord, open_output
from geoship.report import page as report
from geoship.report import pictures, write_report

HOSTILE = "</script><img src=x onerror=document.title='run'><!--"


def data_of(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page.read_text("utf-8"))[1])


def decoded(url):
    return cv2.imdecode(np.frombuffer(base64.b64decode(url.split(",")[1]), np.uint8), cv2.IMREAD_GRAYSCALE)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize(
    "grid",
    [
        {"transform": NORTH_SEA @ Affine.rotation(20)},
        {"transform": Affine(10, 0, 704_900, 0, -10, 5_766_000), "crs": "EPSG:32660"},
        {"transform": None, "crs": None, "gsd": 3},
    ],
    ids=["rotated", "across 180", "in pixels"],
)
def test_each_outline_lies_on_its_ship_across_seams_and_edges(tmp_path, monkeypatch, grid):
    monkeypatch.setattr(pictures, "PIECE_PX", 200 * 21)
    boxes = [*FLEET, [190, 194, 16, 4, 0], [100, 110, 90, 8, 0]]
    scene = write_scene(tmp_path / "scene.tif", boxes=boxes, **grid)
    save(tmp_path / "ships.gpkg", scene, boxes, settings=json.dumps({"gsd": grid.get("gsd")}))
    write_report(tmp_path / "ships.gpkg", tmp_path / "ships.html")
    data = data_of(tmp_path / "ships.html")
    overview = decoded(data["scenes"][0]["view"]["picture"])
    for ship, (x, y, *_) in zip(data["ships"], boxes, strict=True):
        assert ship["at"] == [x, y]
        assert overview[y, x] > 150
        thumbnail = decoded(ship["picture"])
        outline = np.array(ship["outline"][1:-1].split(), float).reshape(-1, 2)[:4] / 100 * len(thumbnail)
        blobs = cv2.connectedComponents((thumbnail > 130).astype(np.uint8))[1]
        bright = np.argwhere(blobs == blobs[len(blobs) // 2, len(blobs) // 2])[:, ::-1] + 0.5
        assert bright.mean(axis=0) == pytest.approx(outline.mean(axis=0), abs=0.5)
        assert np.ptp(bright, axis=0) == pytest.approx(np.ptp(outline, axis=0), abs=2)


def test_moved_scene_is_found_beside_the_result_and_a_changed_one_is_not_shown(run, tmp_path):
    save(tmp_path / "ships.gpkg", write_scene(tmp_path / "old" / "scene.tif"))
    (tmp_path / "old" / "scene.tif").rename(tmp_path / "scene.tif")
    assert run("report", tmp_path / "ships.gpkg").status == 0
    assert all("picture" in ship for ship in data_of(tmp_path / "ships.html")["ships"])
    assert str(tmp_path) not in (tmp_path / "ships.html").read_text("utf-8")

    write_scene(tmp_path / "scene.tif", seed=1)
    result = run("report", tmp_path / "ships.gpkg")
    assert (result.status, "no pictures" in result.err) == (0, True)
    assert ["picture" in ship for ship in data_of(tmp_path / "ships.html")["ships"]] == [False] * 4


def test_limits_and_bad_input(run, tmp_path, monkeypatch):
    save(path := tmp_path / "ships.gpkg", write_scene(tmp_path / "scene.tif"), score=[0.5, 0.9, 0.6, 0.7])
    sql(path, "UPDATE ships SET ais_status = 'no_ais' WHERE fid = 1")
    monkeypatch.setattr(report, "MOST_PICTURES", 2)
    run("report", path)
    assert ["picture" in ship for ship in data_of(tmp_path / "ships.html")["ships"]] == [True, True, False, False]
    monkeypatch.setattr(report, "MOST_ROWS", 3)
    for arguments, cause in [
        ([path], "too many"),
        ([path, "-o", path], ".html"),
        ([tmp_path / "scene.tif"], "not a GeoPackage"),
        ([tmp_path / "missing.gpkg"], "no such file"),
    ]:
        result = run("report", *arguments)
        assert (result.status, cause in result.err, result.err.count("\n")) == (2, True, 1)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs a browser: apt-get install chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Open a result's report. Any request, script error or refusal by the page's policy fails the test."""
    tab, trouble = browser.new_page(), []
    tab.on("request", lambda request: request.url.startswith("data:") or trouble.append(request.url))
    tab.on("pageerror", trouble.append)
    tab.on("console", lambda message: trouble.append(message.text))

    def visit(result):
        write_report(result, page := result.with_suffix(".html"))
        tab.goto(page.as_uri())
        trouble.remove(page.as_uri())
        return tab

    yield visit
    tab.close()
    assert trouble == []


def test_reader_sorts_filters_and_opens_ships_whose_names_stay_text(tmp_path, visit):
    path, scene = tmp_path / "ships.gpkg", write_scene(tmp_path / "scene.tif")
    save(path, replace(scene, name="<script>"), score=[0.5, 0.9, 0.6, 0.7])
    (lon, lat), (far_lon, far_lat) = scene.to_lonlat(np.array([[40.0, 40], [170, 30]]))
    rows = f"244000001,{NOON},{lon},{lat},{HOSTILE}\n244000002,{NOON},{far_lon},{far_lat},=1+1\n"
    (tmp_path / "ais.csv").write_text(f"mmsi,time,lon,lat,name\n{rows}")
    match(path, [tmp_path / "ais.csv"])
    with open_output(path) as output:
        output.commit(SceneRecord(name="broken.tif", source="broken.tif", status="failed", error="It is cut short."))
    tab = visit(path)

    def lengths():
        return tab.locator(".card b").all_inner_texts()

    assert lengths() == ["300 m", "200 m", "120 m", "80 m", "? m"]
    assert tab.locator("#totals dd").all_inner_texts() == ["4", "3", "1", "1"]
    assert tab.locator(".card > small").all_inner_texts() == ["No AIS", HOSTILE, "No AIS", "No AIS", "=1+1"]
    assert tab.locator("#overview circle").count() == tab.locator(".card image").count() == 5
    assert "<script>" in tab.inner_text("#searched")
    tab.select_option("#sort", label="Surest first")
    assert lengths()[:4] == ["120 m", "80 m", "300 m", "200 m"]
    tab.click("#kinds >> text=No AIS")
    assert lengths() == ["120 m", "80 m", "300 m"]
    tab.click("#lengths >> text=300+")
    assert lengths() == ["300 m"]

    tab.click("#lengths >> text=300+")
    tab.click("#kinds >> text=No AIS")
    tab.fill("#search", "244000001")
    tab.click("#overview circle")
    assert tab.inner_text("dialog h2") == HOSTILE
    tab.click("text=Close")
    tab.click("#scenes >> text=broken.tif")
    assert (lengths(), "cut short" in tab.inner_text("#overview")) == ([], True)
    assert tab.title() == "ships: ship report"


def test_5000_ships_are_drawn_a_screenful_at_a_time(tmp_path, visit):
    boxes = [[10 + 10 * (n % 71), 10 + 10 * (n // 71), 6, 2, n] for n in range(5000)]
    save(tmp_path / "ships.gpkg", write_scene(tmp_path / "scene.tif", size=730, boxes=boxes), boxes)
    tab = visit(tmp_path / "ships.gpkg")
    assert tab.inner_text("#count") == "Showing 5,000 of 5,000."
    first = tab.locator(".card").count()
    assert first < 200
    tab.evaluate("scrollTo(0, document.body.scrollHeight)")
    tab.locator(".card").nth(first).wait_for()


def test_no_ships_is_said(tmp_path, visit):
    save(tmp_path / "ships.gpkg", write_scene(tmp_path / "scene.tif"), [])
    assert visit(tmp_path / "ships.gpkg").inner_text("#count") == "No ships were found."
