import gzip
import zipfile
from datetime import UTC, datetime

import numpy as np
import pandas
import pytest

from geoship.ais import check, tables
from geoship.ais.reading import read_traffic
from geoship.errors import GeoshipError

TIME = datetime(2024, 3, 5, 13, 4, 5, tzinfo=UTC).timestamp()
PLAIN = "mmsi,timestamp,lon,lat,sog,name,length\n244000001,2024-03-05T13:04:05,-4.5,48.25,12.5,ANNA,200\n"
LAYOUTS = {
    "NOAA to 2024": "MMSI,BaseDateTime,LAT,LON,SOG,COG,Heading,VesselName,Length\n"
    "244000001.0,2024-03-05T13:04:05,48.25,-4.5,12.5,360.0,511.0,ANNA,200.0\n",
    "NOAA from 2025": "mmsi,base_date_time,longitude,latitude,sog,cog,heading,vessel_name,length\n"
    "244000001,2024-03-05 13:04:05,-4.5,48.25,12.5,,,ANNA,200\n244000002,2024-03-05 13:04:05,181,91,,,,LOST,\n",
    "Danish": "# Timestamp,Type of mobile,MMSI,Latitude,Longitude,SOG,Name,Length,A,B\n"
    "05/03/2024 13:04:05,Class A,244000001,48.25,-4.5,12.5,ANNA,,150,50\n"
    "05/03/2024 13:04:05,Base Station,244000002,48.25,-4.5,,,,,\n",
    "Unix times": "sourcemmsi,speedoverground,lon,lat,t,shipname,tobow,tostern\n"
    f"244000001,12.5,-4.5,48.25,{TIME:.0f},ANNA,150.0,50.0",
    "a spreadsheet": "\ufeffAIS export;;\r\n\r\nMMSI;Date;Time (UTC);Longitude;LATITUDE;Speed [kn];Name;Length\r\n"
    "244.000.001;05.03.2024;13:04:05;\N{MINUS SIGN}4,5;48,25;12,5; ANNA ;200\r\n;;;;;;;\r\n",
    "uneven rows": "mmsi\ttime\tx\ty\tsog\tname\tlength\tdraught\n"
    "244000001\t2024-03-05T13:04:05\t355.5\t48.25\t12.5\tANNA\t200\n",
}


def read(*paths):
    return read_traffic(paths, np.array([[-4.6, 48.2, -4.4, 48.3]]), np.array([TIME]))


def assert_anna(traffic):
    [report] = traffic.reports
    assert (report["mmsi"], report["time"], report["lon"] % 360, report["lat"]) == (244000001, TIME, 355.5, 48.25)
    assert report["speed"] == 12.5
    assert np.isnan([report["course"], report["heading"]]).all()
    assert (traffic.names[244000001], traffic.lengths[244000001]) == ("ANNA", 200)


@pytest.fixture
def saved(tmp_path):
    def saved(text, encoding="utf-8"):
        (tmp_path / "ais [1].csv").write_bytes(text.encode(encoding))
        return tmp_path / "ais [1].csv"

    return saved


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(saved, layout, caplog):
    assert_anna(read(saved(LAYOUTS[layout])))
    assert not caplog.text


@pytest.mark.parametrize(
    "time",
    [
        "2024-03-05T13:04:05.000Z",
        "2024-03-05 14:04:05+01:00",
        "2024-03-05 08:04:05 -0500",
        "2024/3/5 13:04:05 UTC",
        "5 Mar 2024 13:04:05",
        '"March 5, 2024, 1:04:05 PM"',
        "05-Mar-24 13:04:05",
        "20240305_130405",
        "20240305130405",
        f"{TIME * 1000:.0f}",
    ],
)
def test_spellings_of_a_time(saved, time):
    assert_anna(read(saved(PLAIN.replace("2024-03-05T13:04:05", time))))


@pytest.mark.parametrize("date, proof", [("3/5/2024", "3/25/2024"), ("05/03/24", "25/03/24")])
def test_date_that_could_be_either_is_settled_by_any_row_or_refused(saved, monkeypatch, date, proof):
    monkeypatch.setattr(tables, "BLOCK_BYTES", 100)
    text = PLAIN.replace("2024-03-05T", f"{date} ") + f"244000002,{date} 01:00,0,0,,,\n" * 9
    with pytest.raises(GeoshipError, match=f"{date} could be day-first or month-first"):
        check([saved(text)])
    assert_anna(read(saved(f"{text}244000002,{proof} 01:00,0,0,,,\n")))


def test_containers(tmp_path, saved):
    frame = pandas.read_csv(saved(PLAIN), parse_dates=["timestamp"]).astype({"name": "category"})
    frame.to_parquet(tmp_path / "naive.parquet")
    frame.assign(timestamp=frame.timestamp.dt.tz_localize(UTC).dt.tz_convert("Asia/Tokyo")).to_parquet(
        tmp_path / "z.pq"
    )
    (tmp_path / "ais.csv.gz").write_bytes(gzip.compress(PLAIN.encode()))
    with zipfile.ZipFile(tmp_path / "csv.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in {"day/ais.csv": PLAIN, "README.txt": "Hello", "__MACOSX/._ais.csv": "\0"}.items():
            archive.writestr(name, text)
    with zipfile.ZipFile(tmp_path / "parquet.zip", "w") as archive:
        archive.write(tmp_path / "naive.parquet", "ais.parquet")
    for name in "naive.parquet", "z.pq", "ais.csv.gz", "csv.zip", "parquet.zip":
        assert_anna(read(tmp_path / name))


def test_only_the_reports_around_the_acquisition_are_kept(saved, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_BYTES", 300)
    offsets = np.random.default_rng(0).permutation(np.arange(-3005, 3000, 60))
    rows = "".join(f"244000001,{TIME + offset},-4.5,48.25\n244000002,{TIME},9,48.25\n" for offset in offsets)
    reports = read(saved(f"mmsi,time,lon,lat\n{rows}")).reports
    assert (reports["time"] - TIME).tolist() == [-1745, -5, 55, 1795]


def test_bad_rows_are_counted_and_the_rest_read(saved, caplog):
    bad = ["244000002,yesterday,-4.5,48.25,,,", "244000003,2024-03-05T13:04:05,west,48,,,", "1,2,3,4,5,6,7,8"]
    good = PLAIN.replace("ANNA", "ÆRØ").splitlines()
    traffic = read(saved("\n".join([*good, *good[1:] * 3, *bad]), "cp1252"))
    assert traffic.names == {244000001: "\ufffdR\ufffd"}
    assert "left out 3 rows" in caplog.text


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "no column for mmsi, timestamp"),
        (PLAIN.replace("lat,", "northing,"), "no column for latitude"),
        (PLAIN.replace("244000001", "2.44E+08"), "'2.44E.08' as mmsi"),
        (PLAIN.replace("T13:04:05", ""), "'2024-03-05' as time"),
        (PLAIN.replace("48.25", "5344000"), "as lat. Write it as decimal degrees"),
        (PLAIN.replace(".", ","), "more values than its header"),
        ("mmsi,time,lon,lat\n1,13/01/2024 10:00,0,0\n1,01/13/2024 10:00,0,0\n", "mixes dates"),
        (PLAIN.replace("244000001", "9" * 30), "as mmsi"),
        (PLAIN.replace("2024-03-05T13:04:05", "9999-12-31 23:59:59 -0500"), "as time"),
        pytest.param(("a" + " " * 30_000 + "b\n") * 2, "no column for mmsi", id="a long name"),
        ("PAR1 and no more", "cannot be read"),
    ],
)
def test_files_that_cannot_be_trusted_are_refused_in_one_line(saved, text, message):
    with pytest.raises(GeoshipError, match=rf"ais \[1\].csv: .*{message}"):
        check([saved(text)])


def test_header_alone_is_no_traffic(saved, caplog):
    assert len(read(saved(PLAIN.splitlines()[0])).reports) == 0
    assert "no position near any scene" in caplog.text


def test_an_uneven_row_in_another_encoding_is_read(saved):
    traffic = read(saved(PLAIN.replace("ANNA,200", "ÆRØ\0"), "cp1252"))
    assert traffic.names == {244000001: "\ufffdR\ufffd"}


def test_an_impossible_length_is_unknown(saved):
    assert not read(saved(PLAIN.replace(",200", ",inf"))).lengths


def test_a_damaged_zip_is_named(tmp_path):
    path = tmp_path / "ais.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_LZMA) as archive:
        archive.writestr("ais.csv", PLAIN)
    path.write_bytes(path.read_bytes()[:50] + b"\xff" * 9 + path.read_bytes()[59:])
    with pytest.raises(GeoshipError, match=r"ais.csv: it cannot be read"):
        check([path])
