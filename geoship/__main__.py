from geoship.cli import run

run()
