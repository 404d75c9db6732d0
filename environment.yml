# conda env create -f environment.yml, in this folder. pyproject.toml lists the packages.
name: geoship
channels: [conda-forge]
dependencies:
  - python>=3.11,<3.14
  - pip
  - pip:
      - --editable .[dev]
