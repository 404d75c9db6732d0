"""Write made-up AIS in NOAA's layout, in no order, to time `geoship match` with.

python tools/make_ais.py ships.gpkg ais.csv            a day of a whole coast
python tools/make_ais.py ships.gpkg ais.csv --crowded  every row in the first scene, within half an hour of it
"""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow.csv import WriteOptions, write_csv

from geoship.output import read_layer

VESSELS, BATCH = 15_000, 500_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("result")
    parser.add_argument("output", type=Path)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--crowded", action="store_true")
    arguments = parser.parse_args()

    scene = read_layer(arguments.result, "scenes").iloc[0]
    reach_deg, reach_s = (0, 1800) if arguments.crowded else (3, 43200)
    rng = np.random.default_rng(0)
    low, high = np.reshape(scene.geometry.bounds, (2, 2))
    places = rng.uniform(low - reach_deg, high + reach_deg, (VESSELS, 2))
    names = pa.array([f"MADE UP NUMBER {number}" for number in range(VESSELS)])
    with arguments.output.open("wb") as file:
        for start in range(0, arguments.rows, BATCH):
            vessel = rng.integers(VESSELS, size=min(BATCH, arguments.rows - start))
            lon, lat = (places[vessel] + rng.normal(0, 1e-4, (len(vessel), 2))).round(5).T
            time = scene.acquired.timestamp() + rng.uniform(-reach_s, reach_s, len(vessel))
            columns = {"MMSI": 244_000_000 + vessel, "BaseDateTime": time.astype("M8[s]"), "LAT": lat, "LON": lon}
            columns |= {"SOG": vessel % 7 / 10, "COG": vessel % 3600 / 10, "Heading": vessel % 360}
            columns |= {"VesselName": names.take(vessel), "IMO": 9_000_000 + vessel, "Length": 20 + vessel % 300}
            columns |= dict.fromkeys(["CallSign", "VesselType", "Status", "Width", "Draft", "Cargo"], vessel)
            write_csv(pa.table(columns), file, WriteOptions(include_header=not start, quoting_style="none"))


if __name__ == "__main__":
    main()
