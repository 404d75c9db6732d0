"""Scores as text for a terminal, and as JSON."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

import msgspec

lazy from geoship.evaluation.chips import ChipScores
lazy from geoship.evaluation.scenes import SceneScores

RATES = {"precision": "precision", "recall": "recall", "F1": "f1"}
COUNTS = {"found": "true_positives", "missed": "false_negatives", "false": "false_positives", "ignored": "ignored"}
SCENE_COLUMNS = {"labels": "labels", **COUNTS, **RATES}
CHIP_COLUMNS = {"labels": "labels", **RATES, "AP50": "ap50", "AP50:95": "ap50_95"}


def as_json(scores: ChipScores | SceneScores, **more: Any) -> str:
    """NaN becomes null."""
    return msgspec.json.format(msgspec.json.encode(asdict(scores) | more)).decode()


def scene_table(total: SceneScores, scenes: Mapping[str, SceneScores]) -> str:
    rows = [*scenes.items(), ("all", total)] if len(scenes) > 1 else scenes.items()
    table = _table("scene", SCENE_COLUMNS, rows)
    errors = []
    if not math.isnan(total.length_error_m):
        errors.append(f"length {total.length_error_m:.1f} m (bias {total.length_bias_m:+.1f} m)")
    if not math.isnan(total.axis_error_deg):
        errors.append(f"axis {total.axis_error_deg:.1f} degrees")
    return f"{table}\n\nMedian error: {', '.join(errors)}." if errors else table


def chip_table(scores: ChipScores) -> str:
    rows = [
        ("all", scores),
        *(scores.by_class.items() if len(scores.by_class) > 1 else ()),
        *((f"area {name}", each) for name, each in scores.by_size.items()),
    ]
    table = _table(f"{scores.images} images", CHIP_COLUMNS, rows)
    return f"{table}\n\nPrecision, recall and F1 are at a score of {scores.best_score:.3f}, where F1 is highest."


def _table(title: str, columns: Mapping[str, str], rows: Iterable[tuple[str, object]]) -> str:
    cells = [
        [title, *columns],
        *([name, *(_cell(getattr(row, key)) for key in columns.values())] for name, row in rows),
    ]
    first, *rest = (max(map(len, column)) for column in zip(*cells, strict=True))
    return "\n".join("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], rest, strict=True)]) for row in cells)


def _cell(value: object) -> str:
    return ("-" if math.isnan(value) else f"{value:.3f}") if isinstance(value, float) else str(value)
