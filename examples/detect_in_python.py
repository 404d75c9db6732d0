"""Find the ships of the example harbour, which is synthetic, and work with them as a GeoDataFrame."""

from pathlib import Path

import geoship

ships = geoship.detect(Path(__file__).with_name("harbour.tif"))
print(f"{len(ships)} ships. The longest:")
print(ships.nlargest(5, "length_m")[["length_m", "beam_m", "axis_deg", "score", "lon", "lat"]].to_string(index=False))

# Rows are in longitude and latitude, so project them before measuring distances.
in_metres = ships.to_crs(ships.estimate_utm_crs())
neighbours = in_metres.sjoin_nearest(in_metres, exclusive=True, distance_col="gap_m")
print(f"{neighbours[neighbours.gap_m < 50].index.nunique()} lie within 50 m of another.")
