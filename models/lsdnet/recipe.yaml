# geoship train DATA --model models/lsdnet/recipe.yaml -o RUN
# DATA is the folder of public sets that docs/training.md lists.
card:
  name: lsdnet
  summary: LSDNet as published, for upright boxes in chips like those of VRS-SD v2.
  architecture: {family: lsdnet, activation: leaky}
  chip_scale: 1.5
  credits:
    - "MASATI v2: Gallego, Pertusa and Gil, 2018; non-profit research."
    - "Ships in Google Earth (Kaggle); no terms stated."
    - "A set that appears to be VHRShips: Kizilkaya, Alganci and Sertel, 2022; open access."
    - "Model-labelled as empty: Airbus Ship Detection Challenge (Kaggle's rules); NWPU-RESISC45 (Cheng, Han and Lu); RSSCN7 (Zou et al.); EuroSAT (Helber et al., MIT); Planet."
  terms: For research and non-commercial use only, as several of the data sets are.
size: 192
batch: 24
rate: 0.003
decay: 0.1
mined: 0.2
epochs: 20
augment: {mosaic: [0.65, 0.3], rotation_deg: 2, tiled: 0.75, tone: 0.3, fog: 0.4, wear: 0.05}
then:
  - {after: 0.51, rate: 0.002}
  # Pictures nearly as they lie, since MASATI's boxes lean up and left, which flips and turns hide.
  - after: 0.855
    rate: 0.0007
    augment: &closing
      {mosaic: [0.65, 0.3], rotation_deg: 0, zooms: 0.3, turns: false, flips: false, tiled: 0.75, tone: 0.2, fog: 0.35, wear: 0}
  - after: 0.907
    rate: 0.0012
    augment: {mosaic: [0.65, 0.3], rotation_deg: 0, zooms: 0.5, tiled: 0.75, tone: 0.2, fog: 0.35, wear: 0}
  - {after: 0.986, rate: 0.0003, augment: *closing}
sources:
  - {data: chips/masati/data.yaml, share: 80, zoom: [0.7, 1.35], on_ship: 0.7}
  - {data: chips/masati/data.yaml, share: 10, zoom: [0.25, 0.55], on_ship: 0}  # Shores, as coarser passes see them.
  - {data: chips/google-earth/data.yaml, share: 2, zoom: [0.25, 0.8], on_ship: 0.9, exactness: 0.5}
  - {data: chips/vhrships/data.yaml, share: 3, zoom: [0.25, 0.8], on_ship: 0.9, exactness: 0.5}
  - {data: chips/negatives/data.yaml, share: 5, zoom: [0.5, 1.0]}
