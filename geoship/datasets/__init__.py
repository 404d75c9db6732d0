"""Labelled chips, in the layouts and label formats that people have."""

from geoship.datasets.images import read_image
from geoship.datasets.reader import Dataset, Sample, read_dataset

__all__ = ["Dataset", "Sample", "read_dataset", "read_image"]
