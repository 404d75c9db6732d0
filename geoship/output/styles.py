"""Styles that QGIS applies by itself, from the GeoPackage's `layer_styles` table."""

from geoship.output.geopackage import GeoPackage
from geoship.output.schema import Layer


def add_style(file: GeoPackage, layer: Layer) -> None:
    pass
