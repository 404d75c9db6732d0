# conda env create -f environment.yml, in this folder. pyproject.toml lists the packages.
name: geoship
channels: [conda-forge]
dependencies:
  - python>=3.15
  - pip
  - pip:
      - --editable .[dev]
