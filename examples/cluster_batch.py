"""Search a batch of scenes on a Dask cluster. Run it again to add new scenes, or to go on after a stop.

python examples/cluster_batch.py ships.gpkg examples/harbour.tif
"""

import argparse
import sys

from distributed import Client

from geoship.detection import detect_to_file

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output")
    parser.add_argument("scenes", nargs="+")
    parser.add_argument("--scheduler", help="by default, two workers are started on this machine")
    arguments = parser.parse_args()

    local = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(arguments.scheduler) if arguments.scheduler else Client(**local) as client:
        summary = detect_to_file(arguments.scenes, arguments.output, client=client, progress=True)
    print(summary)
    sys.exit(1 if summary.failed else 0)
