import json
import logging
import subprocess
import sys
import traceback
from base64 import b64encode
from pathlib import Path
from types import SimpleNamespace

import geopandas
import numpy as np
import pytest
import shapely
from rasterio.windows import Window
from scene import forms
from scene.forms import write
from scene.looking import whole

from geoship.errors import GeoshipError, UnreadableError
from geoship.scene import Reader, describe, find_scenes, safe_source

SIGNATURE = "X-Amz-Signature=s3cret&se=2030-01-01T00%3A00Z"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    root = tmp_path_factory.mktemp("served")
    with subprocess.Popen(
        [sys.executable, Path(__file__).with_name("server.py"), root], stdout=subprocess.PIPE
    ) as process:
        yield root, f"127.0.0.1:{int(process.stdout.readline())}"
        process.kill()


@pytest.fixture
def server(running, request, monkeypatch):
    root, host = running
    monkeypatch.setenv("GDAL_HTTP_RETRY_DELAY", "0.001")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    name = f"bucket{abs(hash(request.node.name))}"
    (root / name).mkdir()
    (root / "requests.log").write_text("")
    served = SimpleNamespace(
        folder=root / name,
        host=host,
        url=f"http://{host}/{name}",
        fault=lambda **faults: (root / "faults.json").write_text(json.dumps(faults)),
        requests=lambda: [line.split() for line in (root / "requests.log").read_text().splitlines()],
    )
    served.fault()
    return served


@pytest.fixture
def noise(server, truth):
    planes = np.random.default_rng(0).integers(20, 200, (3, 1024, 1024), "uint8")
    layout = {"blocksize": 256, "interleave": "pixel", "compress": "none", "overviews": "none"}
    write(server.folder / "a.tif", planes, truth, driver="COG", **layout)
    return planes.transpose(1, 2, 0)


def test_an_area_of_interest_fetches_only_its_blocks(server, noise, truth, tmp_path):
    area = shapely.box(*(truth.grid @ (300, 400)), *(truth.grid @ (400, 300)))
    geopandas.GeoSeries([area], crs=truth.crs).to_file(tmp_path / "aoi.gpkg")
    with Reader(describe(f"{server.url}/a.tif", aoi=tmp_path / "aoi.gpkg")) as reader:
        assert (reader.read(Window(300, 300, 100, 100)).rgb == noise[300:400, 300:400]).all()
    assert sum(int(size) for _, size, _ in server.requests()) < 0.2 * noise.size
    assert len(server.requests()) < 15


def test_requests_are_retried(server, noise):
    server.fault(flaky=True)
    assert (whole(describe(f"{server.url}/a.tif")).rgb == noise).all()
    assert "503" in [status for status, _, _ in server.requests()]


def test_a_server_that_fails_midway_leaves_unreadable_windows_and_is_asked_again_later(server, noise):
    scene = describe(f"{server.url}/a.tif")
    server.fault(down_from=noise.size // 2)
    patch = whole(scene)
    assert patch.unreadable
    assert patch.valid[:256].all()
    assert not patch.valid[512:].any()
    server.fault()
    assert (whole(scene).rgb == noise).all()


def test_a_server_that_is_down_and_a_file_that_is_missing(server, noise):
    with pytest.raises(GeoshipError, match="404") as caught:
        describe(f"{server.url}/b.tif")
    assert caught.value.exit_code == 2
    server.fault(down_from=0)
    with pytest.raises(UnreadableError, match="503"):
        describe(f"{server.url}/a.tif")
    server.fault()
    assert describe(f"{server.url}/a.tif").width == 1024


@pytest.mark.parametrize("name", ["a.tif", "item.json", "missing.tif", "missing.json", "page.tif", "cut.tif"])
@pytest.mark.parametrize("flaky", [False, True])
def test_credentials_are_used_and_never_shown(name, flaky, server, truth, caplog, capfd):
    forms.stac(server.folder, truth)
    content = write(server.folder / "a.tif", truth.byte, truth).read_bytes()
    (server.folder / "cut.tif").write_bytes(content[:9000])
    (server.folder / "page.tif").write_text("<html></html>")
    server.fault(query=SIGNATURE, authorization=b64encode(b"analyst:s3cret").decode(), flaky=flaky)
    caplog.set_level(logging.DEBUG)
    [url] = find_scenes([f"{server.url}/{name}?{SIGNATURE}".replace("//", "//analyst:s3cret@")])
    try:
        scene = describe(url)
        shown = repr(scene)
        assert whole(scene).valid is None
        assert scene.source == f"{server.url}/{name}"
    except GeoshipError as error:
        shown = "".join(traceback.format_exception(error))
        assert {"missing": "404", "page": "not a raster", "cut": "truncated"}[Path(name).stem] in str(error)
    assert name in shown
    assert "s3cret" not in shown + caplog.text + "".join(capfd.readouterr())


def test_s3_requests_are_signed(server, noise, monkeypatch):
    settings = {"S3_ENDPOINT": server.host, "HTTPS": "NO", "VIRTUAL_HOSTING": "FALSE", "REGION": "eu-west-1"}
    for name, value in (settings | {"ACCESS_KEY_ID": "made-up", "SECRET_ACCESS_KEY": "s3cret"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    server.fault(authorization="Credential=made-up/")
    assert (whole(describe(f"s3://{server.folder.name}/a.tif")).rgb == noise).all()


def test_a_jpeg_with_its_sidecar_and_a_vrt_with_its_source(server, truth):
    for form, name in [("JPEG and .aux.xml", "a.jpg"), ("VRT", "a.vrt")]:
        local, remote = describe(forms.FORMS[form](server.folder, truth)), describe(f"{server.url}/{name}")
        assert remote.grid == local.grid
        assert (whole(remote).rgb == whole(local).rgb).all()


@pytest.mark.parametrize("plain", [False, True])
def test_a_changed_remote_file_is_another_scene(plain, server, truth):
    server.fault(plain=plain)
    planes = truth.byte
    write(server.folder / "a.tif", planes, truth)
    before = describe(f"{server.url}/a.tif?token=1").fingerprint
    assert describe(f"{server.url}/a.tif?token=2").fingerprint == before
    planes[0, 9, 9] += 1
    write(server.folder / "a.tif", planes, truth)
    assert describe(f"{server.url}/a.tif?token=1").fingerprint != before


def vrt_of(source, tag="SourceFilename"):
    return (
        '<VRTDataset rasterXSize="9" rasterYSize="9"><SRS>EPSG:32631</SRS><GeoTransform>0,9,0,0,0,-9</GeoTransform>'
        f'<VRTRasterBand dataType="Byte"><SimpleSource><{tag} relativeToVRT="1">{source}</{tag}></SimpleSource>'
        "</VRTRasterBand></VRTDataset>"
    )


@pytest.mark.parametrize(
    "case", ["url", "vsicurl", "lower case", "nested", "named .tif", "service", "under a VRT", "mask"]
)
def test_a_local_file_opens_no_connection(case, server, noise, truth, tmp_path):
    remote = f"/vsicurl/{server.url}/a.tif"
    service = (
        f'<GDAL_WMS><Service name="TiledWMS"><ServerUrl>{server.url}/wms?</ServerUrl>'
        "<TiledGroupName>a</TiledGroupName></Service></GDAL_WMS>"
    )
    files = {
        "url": {"a.vrt": vrt_of(f"{server.url}/a.tif")},
        "vsicurl": {"a.vrt": vrt_of(remote)},
        "lower case": {"a.vrt": vrt_of(remote, "sourcefilename")},
        "nested": {"b.vrt": vrt_of(remote), "a.vrt": vrt_of("b.vrt")},
        "named .tif": {"b.tif": vrt_of(remote)},
        "service": {"b.tif": service},
        "under a VRT": {"b.xml": service, "a.vrt": vrt_of("b.xml")},
        "mask": {"a.tif.msk": service, "a.vrt": vrt_of("a.tif")},
    }[case]
    write(tmp_path / "a.tif", truth.byte, truth)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(GeoshipError):
        whole(describe(tmp_path / name))
    assert server.requests() == []


def test_links_in_local_files_are_followed_only_when_asked(server, truth, tmp_path, monkeypatch):
    item = forms.stac(server.folder, truth, base=server.url)
    (tmp_path / "a.vrt").write_text(vrt_of(f"/vsicurl/{server.url}/a.tif"))
    write(server.folder / "a.tif", truth.byte, truth)
    with pytest.raises(GeoshipError, match="GEOSHIP_FOLLOW_LINKS"):
        describe(item)
    assert server.requests() == []
    monkeypatch.setenv("GEOSHIP_FOLLOW_LINKS", "1")
    assert whole(describe(item)).valid is None
    before = describe(tmp_path / "a.vrt")
    assert whole(before).valid is None
    write(server.folder / "a.tif", truth.byte + 1, truth)
    assert describe(tmp_path / "a.vrt").fingerprint != before.fingerprint


def test_a_remote_item_may_not_name_local_files(server, truth):
    forms.stac(server.folder, truth, base=server.folder.as_uri())
    with pytest.raises(GeoshipError, match="not supported"):
        describe(f"{server.url}/item.json")


@pytest.mark.parametrize(
    ("source", "safe"),
    [
        ("https://me:p@ss@host/a.tif?sig=1#x", "https://host/a.tif"),
        ("/vsicurl/https://host/a.tif?sig=1", "/vsicurl/https://host/a.tif"),
        ("/data/what?.tif", "/data/what?.tif"),
    ],
)
def test_safe_source(source, safe):
    assert safe_source(source) == safe
