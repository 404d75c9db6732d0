"""Each kind of network, narrow enough to train in a test."""

from geoship.cards import Architecture

NARROW = {"channels": (8, 16, 32, 32), "depths": (1, 1, 1), "pool": 3}
DESIGNS = {
    "hulls": Architecture(**NARROW, neck=(16, 32, 32), strides=(4,), activation="relu", attention=False, head="hulls"),
    "two-looks": Architecture(
        channels=(16, 32, 32),
        stem=4,
        block="plain",
        depths=(1, 1),
        neck=(32, 32),
        strides=(8,),
        pool=3,
        activation="relu",
        attention=False,
        head="hulls",
        split=2,
        second_look=(8, 16, 16, 16, 32),
    ),
    "lmsd-net": Architecture(**NARROW, neck=(16, 32), strides=(8, 16)),
    "lsdnet": Architecture(**NARROW, family="lsdnet", neck=(16, 32), strides=(8, 16), activation="leaky"),
}
