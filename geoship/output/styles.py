"""Styles that QGIS applies by itself, from the GeoPackage's `layer_styles` table."""

from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from geoship.output.geopackage import GeoPackage
from geoship.output.schema import SCENES, SHIPS, Layer

STYLES = Layer(
    "layer_styles",
    None,
    dict.fromkeys(["f_table_catalog", "f_table_schema", "f_table_name", "f_geometry_column", "styleName"], "TEXT")
    | {"styleQML": "TEXT", "styleSLD": "TEXT", "useAsDefault": "BOOLEAN"}
    | {"description": "TEXT", "owner": "TEXT", "ui": "TEXT", "update_time": "DATETIME"},
    "",
)


class Kind(NamedTuple):
    """A line of the legend. A row is of the first kind whose test, in SQL, it passes."""

    label: str
    test: str
    colour: str
    muted: bool = False


SHIP_KINDS = (
    Kind("Not a ship", "review = 'not_ship'", "#6e7781", muted=True),
    Kind("Doubtful", "review IS NOT 'ship' AND (at_edge OR in_cloud OR inland)", "#9db1c7", muted=True),
    Kind("No AIS", "ais_status = 'no_ais'", "#ff3d71"),
    Kind("AIS matched", "ais_status = 'matched'", "#2ee6a8"),
    Kind("Confirmed", "review = 'ship'", "#4cc9ff"),
    Kind("Score 0.7 and over", "score >= 0.7", "#ffe433"),
    Kind("Score 0.5 to 0.7", "score >= 0.5", "#ffa62b"),
    Kind("Score under 0.5", "1", "#e0703a"),
)
SCENE_KINDS = Kind("Searched", "status = 'done'", "#4cc9ff"), Kind("Partly read", "1", "#ff3d71")
UNSEEN_KINDS = (Kind("In AIS, not detected", "1", "#c792ff"),)
REVIEWS = {"Unreviewed": "unreviewed", "Ship": "ship", "Not a ship": "not_ship"}
TOO_SMALL = "coalesce(length_m, 50) * 1000 / @map_scale < 3"
"""The hull would be drawn under 3 mm long, so it gets a ring."""


def add_style(file: GeoPackage, layer: Layer) -> None:
    file.add_layer(STYLES)
    if not file.select(STYLES, "f_table_name = ? AND useAsDefault", layer.name):
        # QGIS looks for an empty schema, and misses a NULL one.
        place = {"f_table_catalog": "", "f_table_schema": "", "f_table_name": layer.name, "f_geometry_column": "geom"}
        file.insert(STYLES, [place | {"styleName": "geoship", "styleQML": _qml(layer), "useAsDefault": True}])


def case_of(kinds: tuple[Kind, ...]) -> str:
    """An expression for a row's place among `kinds`, which both QGIS and SQLite understand."""
    return f"CASE {' '.join(f'WHEN {kind.test} THEN {index}' for index, kind in enumerate(kinds))} END"


def _qml(layer: Layer) -> str:
    kinds = {SHIPS.name: SHIP_KINDS, SCENES.name: SCENE_KINDS}.get(layer.name, UNSEEN_KINDS)
    root = Element("qgis", version="3.22.0", styleCategories="Symbology|Fields|Forms")
    renderer = SubElement(root, "renderer-v2", type="categorizedSymbol", attr=case_of(kinds))
    categories, symbols = SubElement(renderer, "categories"), SubElement(renderer, "symbols")
    for index, kind in enumerate(kinds):
        name = str(index)
        SubElement(categories, "category", value=name, symbol=name, label=kind.label, render="true")
        if layer.geometry == "POINT":
            _marker(symbols, name, kind, "diamond")
            continue
        symbol = SubElement(symbols, "symbol", name=name, type="fill", alpha="0.8" if kind.muted else "1")
        _stroke(symbol, "SimpleFill", kind, style="no", outline_style="solid" if layer is SHIPS else "dash")
        if layer is SHIPS:
            ring = _stroke(symbol, "CentroidFill", kind)
            shown = {"enabled": {"active": "true", "type": "3", "expression": TOO_SMALL}}
            _options(SubElement(ring, "data_defined_properties"), {"type": "collection", "properties": shown})
            _marker(ring, f"@{name}@1", kind, "circle")
    if layer is SHIPS:
        field = SubElement(SubElement(root, "fieldConfiguration"), "field", name="review")
        choices = {"map": [{label: value} for label, value in REVIEWS.items()]}
        _options(SubElement(SubElement(field, "editWidget", type="ValueMap"), "config"), choices)
        # Someone who draws a hull has seen a ship.
        SubElement(SubElement(root, "defaults"), "default", field="review", expression="'ship'", applyOnUpdate="0")
    return tostring(root, "unicode")


def _marker(parent: Element, name: str, kind: Kind, shape: str) -> None:
    symbol = SubElement(parent, "symbol", name=name, type="marker", alpha="1")
    _stroke(symbol, "SimpleMarker", kind, name=shape, size="2.4" if kind.muted else "3.4", color="0,0,0,0")


def _stroke(symbol: Element, drawn_by: str, kind: Kind, **options: str) -> Element:
    part = SubElement(symbol, "layer", {"class": drawn_by, "enabled": "1"})
    _options(part, {"outline_color": kind.colour, "outline_width": "0.35" if kind.muted else "0.55"} | options)
    return part


def _options(parent: Element, value: Any, **name: str) -> None:
    """Nested dictionaries, lists and text, as QGIS stores them."""
    if isinstance(value, dict):
        option = SubElement(parent, "Option", name, type="Map")
        for key, item in value.items():
            _options(option, item, name=key)
    elif isinstance(value, list):
        option = SubElement(parent, "Option", name, type="List")
        for item in value:
            _options(option, item)
    else:
        SubElement(parent, "Option", name, type="QString", value=value)
