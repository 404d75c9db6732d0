# geoship train DATA --model models/general/recipe.yaml -o RUN
# DATA is the folder of public sets that docs/training.md lists.
card:
  name: general
  summary: Oriented hulls in optical scenes of 0.3 to 10 m.
  architecture:
    channels: [32, 64, 96]
    stem: 4
    block: plain
    depths: [1, 1]
    neck: [64, 96]
    strides: [8]
    split: 2
    pool: 3
    activation: relu
    attention: false
    head: hulls
    second_look: [32, 64, 128, 192, 256]
  longest_px: 80
  credits:
    - "MASATI v2: Gallego, Pertusa and Gil, 2018; non-profit research."
    - "Ships in Google Earth (Kaggle); no terms stated."
    - "A set that appears to be VHRShips: Kizilkaya, Alganci and Sertel, 2022; open access."
    - "iSAID: Zamir et al., 2019, on DOTA; CC BY-NC 4.0."
    - "wuf0312/ship-detection; no terms stated."
    - "Planet imagery, labelled by Aman Agarwal (repository GPL-3.0) and in LUKALAVAL/boat-detection-classification (no terms stated)."
    - "Copernicus Sentinel data: sen2ships by ShipDetectionExperts (MIT); Pierre-Jean Coquard's set on EOTDL (free; 15 boxes model-labelled); tiles from kbordac/s2-vessel-detection (model-labelled); coasts and clouds by way of RISE, Michel Deudon, Daniel Tyukov, kbordac, anisayari and sargassum-busters."
    - "Model-labelled as empty: Airbus Ship Detection Challenge (Kaggle's rules); NWPU-RESISC45 (Cheng, Han and Lu); RSSCN7 (Zou et al.); EuroSAT (Helber et al., MIT); Planet; LEVIR-Ship (Chen et al., 2022)."
  terms: For research and non-commercial use only, as several of the data sets are.
size: 320
batch: 64
mined: 0.12
rate: 0.004
decay: 0.06
epochs: 35
augment: {mosaic: [0.35, 0.6], fog: 0.25, cloud: 0.1, wear: 0.2}
sources:
  - {data: chips/masati/data.yaml, share: 14, zoom: [0.6, 1.6], on_ship: 0.75}
  - {data: chips/google-earth/data.yaml, share: 8, zoom: [0.22, 1.9], on_ship: 0.8, lends_ships: true}
  - {data: chips/vhrships/data.yaml, share: 12, zoom: [0.14, 2.0], on_ship: 0.8, lends_ships: true}
  - {data: chips/isaid/data.yaml, share: 11, zoom: [0.33, 1.7], on_ship: 0.75}
  - {data: chips/naval/data.yaml, share: 7, zoom: [0.16, 2.0], on_ship: 0.8, labelled_from_px: 30}
  - {data: chips/planet-large/data.yaml, share: 3, zoom: [0.25, 1.0], on_ship: 0.7, labelled_from_px: 35, exactness: 0.3}
  - {data: chips/planet-small/data.yaml, share: 7, zoom: [0.8, 1.4], on_ship: 0.45, exactness: 0.4}
  - {data: chips/baltic/data.yaml, share: 1.5, zoom: [0.8, 1.5], on_ship: 0.8, labelled_from_px: 5}
  - {data: chips/negatives/data.yaml, share: 10, zoom: [0.4, 1.5]}
  - {scenes: [scenes/sentinel2/train/*.tif], share: 8, zoom: [0.7, 1.7], on_ship: 0.45, labelled_from_px: 8, exactness: 0.25}
  - {scenes: [scenes/sentinel2/train/*.tif], share: 10, zoom: [0.7, 1.3], on_ship: 0.9, labelled_from_px: 8, pasted_copies: 32}
  - {scenes: [scenes/anchorages/train/*.tif], share: 3.5, zoom: [0.7, 1.4], on_ship: 0.75, labelled_from_px: 7}
  - {scenes: [scenes/planet/train/*.jpeg], share: 4, zoom: [0.7, 1.4], on_ship: 0.25, exactness: 0.4}
  - empty:
      - unlabelled/accra.jpg
      - unlabelled/levir_GF1_WFV1_E120*.jpg
      - unlabelled/levir_GF6_WFV_E131.2*.jpg
      - unlabelled/limassol.jpg
      - unlabelled/venezia_2020-04-05.jpg
      - unlabelled/sweden_aircraft*.jpg
      - unlabelled/sweden_kustlinje*.jpg
      - unlabelled/sweden_marine_rgb.jpg
      - unlabelled/sweden_vegetationskant*.jpg
    share: 5
    on_ship: 0.3
    labelled_from_px: 6
    pasted_copies: 6
  - {empty: [unlabelled/yucatan*.jpg], share: 2, labelled_from_px: 4}
  - {empty: [unlabelled/levir*_10976_9728.jpg, unlabelled/levir*_7168_11776.jpg, unlabelled/levir*_3072_5120.jpg], share: 0.5}
