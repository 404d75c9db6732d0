"""Cut chips from the example harbour, fog half of them, and fine-tune `general` on the result. Needs torch.

usage: python examples/fog_then_train.py FOLDER
"""

import subprocess
import sys
from pathlib import Path

HARBOUR = Path(__file__).with_name("harbour.tif")
folder = Path(sys.argv[1])


def geoship(*words):
    subprocess.run([sys.executable, "-m", "geoship", *words], check=True)


geoship("dataset", "chips", HARBOUR, "--labels", HARBOUR.with_suffix(".geojson"), "-o", folder / "clear")
geoship("fogify", folder / "clear" / "data.yaml", "-o", folder / "foggy", "--share", "0.5")
geoship("train", folder / "foggy" / "data.yaml", "-o", folder / "run", "--epochs", "2")
geoship("detect", HARBOUR, "-o", folder / "ships.gpkg", "--model", folder / "run")
