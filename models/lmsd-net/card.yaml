format: 1
name: lmsd-net
summary: LMSD-Net as published, for upright boxes in chips like those of VRS-SD v2.
architecture:
  family: lmsd-net
  anchors: [[4.9, 5.1], [13.3, 8.1], [9.4, 14.3], [25.0, 15.0], [15.4, 29.2], [37.5, 35.1],
    [105.1, 24.4], [25.1, 105.0], [90.6, 89.9]]
chip_scale: 1.5
min_score: 0.47
training: >-
  About 132,000 mosaics of 192 px, mostly of MASATI with fog drawn on the fly, in 260 minutes on one CPU core. The stages
  of recipe.yaml were run apart, the earlier ones with fewer shores and false alarms among their crops. No val image was
  trained on, but they chose among runs, and the threshold.
figures:
  VRS-SD v2 val, 30% in fog: AP50 0.839, AP50:95 0.354
  the same, all in fog: AP50 0.829, AP50:95 0.350
limits:
  - Its boxes are upright, and as loose as MASATI's, so they give no true length, beam or axis.
  - It has seen few ports and no Sentinel-2 ships. For scenes, use general.
  - It was taught boxes that lean up and left by a third of a pixel, as MASATI's do.
credits:
  - "MASATI v2: Gallego, Pertusa and Gil, 2018; non-profit research."
  - "Ships in Google Earth (Kaggle); no terms stated."
  - "A set that appears to be VHRShips: Kizilkaya, Alganci and Sertel, 2022; open access."
  - "Model-labelled as empty: Airbus Ship Detection Challenge (Kaggle's rules); NWPU-RESISC45 (Cheng, Han and Lu); RSSCN7 (Zou et al.); EuroSAT (Helber et al., MIT); Planet."
terms: For research and non-commercial use only, as several of the data sets are.
