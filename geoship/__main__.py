import sys

from geoship.cli import main

sys.exit(main())
