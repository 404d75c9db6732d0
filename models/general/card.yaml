format: 1
name: general
summary: Oriented hulls in optical scenes of 0.3 to 10 m.
architecture:
  channels: [32, 64, 96, 128]
  stem: 4
  block: plain
  depths: [1, 1, 1]
  neck: [64, 96, 128]
  strides: [8]
  split: 2
  pool: 3
  activation: relu
  attention: false
  head: hulls
  second_look: [24, 48, 96, 128, 192]
longest_px: 80
crowd_px: 16
min_score: 0.45
training: >-
  About 720,000 samples in seven hours on a CPU. The stages of recipe.yaml were run apart. The first had a shallower
  first look and a wider second look, which was then pruned; the last had batches of 32 and several reviews. No val image
  was trained on, but they chose the checkpoints, the threshold, and the pixel sizes at which crowds are searched again.
figures:
  Sentinel-2 anchorages, 74 ships: F1 1.00, and 0.99 in fog; median errors of 4 m in length and 1 degree in axis
  Sentinel-2 ports, 72 ships: F1 0.746 (precision 0.76, recall 0.74), and 0.61 in fog
  Planet at 3 m, 39 boats: precision 0.89, recall 0.79
  MASATI, 30% in fog: AP50 0.65
  Google Earth: AP50 0.845
  VHRShips: AP50 0.83
  iSAID: AP50 0.84
  empty chips: 7 false ships for each 100
  enlarged 2x and 4x: 94% and 94% of naval ships kept; 90% and 85% of VHRShips
  smallest label found: 67 m at 10 m, 21 m at 3 m
limits:
  - It misses many ships that are rafted together, moored stern to a quay, or under container cranes.
  - Surf, whitecaps, sandbanks, islets, piers and parked lorries raise false alarms.
  - The hull of a boat a few pixels long may take in its wake.
  - Fog hides dark ships in ports.
  - The anchorage figures flatter, since the model was trained on other dates of that site.
credits:
  - "MASATI v2: Gallego, Pertusa and Gil, 2018; non-profit research."
  - "Ships in Google Earth (Kaggle); no terms stated."
  - "A set that appears to be VHRShips: Kizilkaya, Alganci and Sertel, 2022; open access."
  - "iSAID: Zamir et al., 2019, on DOTA; CC BY-NC 4.0."
  - "wuf0312/ship-detection; no terms stated."
  - "Planet imagery, labelled by Aman Agarwal (repository GPL-3.0) and in LUKALAVAL/boat-detection-classification (no terms stated)."
  - "Copernicus Sentinel data: sen2ships by ShipDetectionExperts (MIT); Pierre-Jean Coquard's set on EOTDL (free; 15 boxes model-labelled); tiles from kbordac/s2-vessel-detection (model-labelled); coasts and clouds by way of RISE, Michel Deudon, Daniel Tyukov, kbordac, anisayari and sargassum-busters."
  - "Model-labelled as empty: Airbus Ship Detection Challenge (Kaggle's rules); NWPU-RESISC45 (Cheng, Han and Lu); RSSCN7 (Zou et al.); EuroSAT (Helber et al., MIT); Planet; LEVIR-Ship (Chen et al., 2022)."
  - "Model-labelled: 190 ships and 181 doubtful places that the recipe marks in Sentinel-2 and other training pictures."
terms: For research and non-commercial use only, as several of the data sets are.
