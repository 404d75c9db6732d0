# LMSD-Net at a quarter of its width, for compare_recipes.py.
card:
  name: small-lmsd-net
  architecture: {channels: [8, 16, 32, 64, 128], neck: [16, 32, 64]}
  chip_scale: 1.5
size: 192
batch: 16
rate: 0.004
augment: {mosaic: [0.65, 0.3], rotation_deg: 4, tone: 0.2, fog: 0.5, wear: 0}
sources:
  - {zoom: [0.7, 1.35], on_ship: 0.8}
