# The paper's own settings, for a GPU:
# geoship train vrs-sd-v2/data.yaml --model models/lmsd-net/paper-recipe.yaml -o RUN
card:
  name: lmsd-net-paper
  summary: LMSD-Net, trained as its paper says.
  architecture: {family: lmsd-net}
  chip_scale: 1.25  # MASATI's 512 px to the paper's 640. For a copy of 416 px, 1.54.
size: 640
epochs: 200
optimiser: adamw
# The paper gives none of these three.
batch: 16
rate: 0.001
decay: 0.01
box_loss: v-ciou
mined: 0
augment: {mosaic: [1, 0], rotation_deg: 5, tone: 0.3, fog: 0, wear: 0}  # The data set has its fog already.
sources:
  - {zoom: [0.5, 1.5], on_ship: 0}
