"""Scenes as their providers deliver them, read window by window as 8-bit RGB."""

from geoship.scene.clouds import in_cloud
from geoship.scene.description import Scene, describe, survey
from geoship.scene.discovery import find_scenes
from geoship.scene.reader import Patch, Reader
from geoship.scene.remote import safe_source
from geoship.scene.shapes import read_shapes

__all__ = ["Patch", "Reader", "Scene", "describe", "find_scenes", "in_cloud", "read_shapes", "safe_source", "survey"]
