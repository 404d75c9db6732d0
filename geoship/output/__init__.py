"""Ships on the map, and the files that hold them."""

from geoship.output.exports import to_frame
from geoship.output.opening import check_writable, open_output, read_layer
from geoship.output.results import Output
from geoship.output.schema import SceneRecord, Ships, no_ships
from geoship.output.ships import footprint_of, ship_table

__all__ = [
    "Output",
    "SceneRecord",
    "Ships",
    "check_writable",
    "footprint_of",
    "no_ships",
    "open_output",
    "read_layer",
    "ship_table",
    "to_frame",
]
