"""Which detected ships carry AIS, and which vessels in AIS were not detected."""

from geoship.ais.matching import Matches, match
from geoship.ais.reading import check

__all__ = ["Matches", "check", "match"]
