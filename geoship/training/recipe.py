"""Everything that decides a training run, as read from YAML."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated, Literal

from msgspec import Meta, field
from msgspec.structs import asdict, replace

from geoship.cards import Card, Positive, Settings, Share

Count = Annotated[int, Meta(ge=1, le=100_000)]
Looks = Annotated[int, Meta(ge=0, le=200)]
Coordinate = Annotated[float, Meta(ge=-1e6, le=1e6)]
Zoom = Annotated[float, Meta(ge=0.001, le=1000)]
Mark = tuple[Coordinate, Coordinate, Coordinate, Coordinate, Positive]


class Source(Settings, frozen=True, kw_only=True):
    """One part of the training data."""

    data: str = ""
    """A data set, relative to the data given to `train`."""
    scenes: tuple[str, ...] = ()
    """Or patterns of whole scenes, with ships in NAME.geojson and doubtful places in NAME.ignore.geojson, if any."""
    empty: tuple[str, ...] = ()
    """Or patterns of images that hold no ship, other than those in the recipe's `marked`."""
    share: Positive = 1.0
    zoom: tuple[Zoom, Zoom] = (0.7, 1.4)
    on_ship: Share = 0.6
    """How often a crop is placed on a ship."""
    labelled_from_px: Annotated[float, Meta(ge=0, le=1e6)] = 0.0
    """Shorter boats may lack a label, so finding one is hardly punished."""
    complete: bool = True
    """False where ships of any size may lack a label, so that training does not dwell on them as false alarms."""
    exactness: Share = 1.0
    """How much the labels' sizes and centres count. Lower it where boxes are loose or take in the wake."""
    lends_ships: bool = False
    """Whether its ships may be cut out and pasted elsewhere."""
    pasted_copies: Annotated[int, Meta(ge=0, le=100)] = 0
    """Train on this many copies of each picture, each with other ships pasted along its shores."""


class Marks(Settings, frozen=True, kw_only=True):
    """What a picture's own labels leave out. Each row is the x and y of both ends and the beam, in pixels."""

    ships: tuple[Mark, ...] = ()
    doubtful: tuple[Mark, ...] = ()


class Augment(Settings, frozen=True, kw_only=True):
    mosaic: tuple[Share, Share] = (0.45, 0.45)
    """How often a sample joins four crops, and nine."""
    rotation_deg: Annotated[float, Meta(ge=0, le=45)] = 45.0
    """On top of flips and quarter turns, so 45 is any angle."""
    turns: bool = True
    """False for pictures that have an up, such as a shore camera's."""
    flips: bool = True
    """False, with `turns`, to learn labels that lean one way, as MASATI's do by a third of a pixel."""
    zooms: Share = 1.0
    """How much of each source's range of zooms is used, about its middle."""
    tiled: Share = 0.0
    """How often a picture that is smaller than its crop is set among its mirror images, rather than in nodata."""
    hue: Share = 0.04
    saturation: Share = 0.5
    tone: Share = 0.45
    """The spread of gain, gamma and haze."""
    fog: Share = 0.3
    cloud: Share = 0.0
    wear: Share = 0.3
    """How often a sample gets each of blur, noise and JPEG."""


class Stage(Settings, frozen=True, kw_only=True):
    """A later part of a run, where the rate rises and falls again. What it leaves out is as the run began."""

    after: Annotated[float, Meta(gt=0, lt=1)]
    """The share of the run that comes before it."""
    rate: Positive | None = None
    looks: Looks | None = None
    reviewed: Share | None = None
    augment: Augment | None = None


class Recipe(Settings, frozen=True, kw_only=True):
    card: Card
    """The model to make. Training fills in its classes, anchors, threshold and figures."""
    start: str = ""
    """A model whose weights to start from."""
    sources: Annotated[tuple[Source, ...], Meta(min_length=1)] = (Source(),)
    marked: dict[str, Marks] = field(default_factory=dict)
    """By the file name of one of the `scenes` or `empty` images."""
    augment: Augment = Augment()
    size: Annotated[int, Meta(ge=64, le=2048, multiple_of=64)] = 256
    batch: Count = 8
    epochs: Count = 100
    optimiser: Literal["muon", "adamw", "adam"] = "muon"
    rate: Positive = 0.002
    momentum: Annotated[float, Meta(ge=0, lt=1)] = 0.9
    decay: Share = 0.03
    box_loss: Literal["v-ciou", "ciou"] = "v-ciou"
    v_ciou_unit_px: Positive = 640.0
    """The unit of length in which V-CIoU's threshold of 0.001 is read."""
    mined: Share = 0.2
    """How often a crop goes back to a place where the network lately raised a false alarm."""
    reviewed: Share = 0.0
    """How often one goes to a mistake that the network made on a whole training picture, as the stage began."""
    looks: Looks = 20
    """How many candidates of each sample a second look learns from. With none, it stays as it is."""
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    then: tuple[Stage, ...] = ()

    def __post_init__(self) -> None:
        if any(stage.after >= following.after for stage, following in pairwise(self.then)):
            raise ValueError("each stage under `then` needs a larger `after` than the one before")

    def stages(self) -> Iterator[tuple[Recipe, float, float]]:
        """The recipe that holds in each part of the run, and the shares of the run at which that begins and ends."""
        ends = [*(stage.after for stage in self.then), 1]
        yield self, 0, ends[0]
        for stage, end in zip(self.then, ends[1:], strict=True):
            changes = {key: value for key, value in asdict(stage).items() if key != "after" and value is not None}
            yield replace(self, **changes), stage.after, end
