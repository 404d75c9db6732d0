# The paper's own settings, for a GPU and pictures from shore cameras:
# geoship train seaships/data.yaml --model models/lsdnet/paper-recipe.yaml -o RUN
card:
  name: lsdnet-paper
  summary: LSDNet, trained as its paper says.
  architecture: {family: lsdnet, activation: leaky}
  chip_scale: 0.333  # SeaShips' 1920 px to 640
  longest_px: 1920
size: 640
epochs: 200
batch: 32
optimiser: adam
rate: 0.01
momentum: 0.937
decay: 0.0005
box_loss: ciou
mined: 0
augment: {mosaic: [0.375, 0.375], turns: false, rotation_deg: 0, tone: 0.3, fog: 0, wear: 0}
sources:
  - {zoom: [0.5, 1.5], on_ship: 0.5}
