"""What a model says of itself: its network, how to run it, what it learnt from and how well it does."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Share = Annotated[float, Meta(ge=0, le=1)]
Positive = Annotated[float, Meta(gt=0, lt=1e6)]
Size = Annotated[int, Meta(ge=1, le=2048)]


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Base of what is read from YAML, where a misspelt key must not pass."""


class Architecture(Settings, frozen=True, kw_only=True):
    """A network. The defaults are LMSD-Net as published."""

    family: Literal["lmsd-net", "lsdnet"] = "lmsd-net"
    channels: tuple[Size, ...] = (32, 64, 128, 256, 512)
    """Of the backbone, at the stride of the stem, at twice that, and so on."""
    stem: Literal[2, 4] = 2
    block: Literal["paper", "plain"] = "paper"
    """Plain 3 x 3 convolutions in place of ELA-C3 have more weights, yet run about three times as fast in int8."""
    depths: tuple[Annotated[int, Meta(ge=0, le=16)], ...] = (1, 2, 3, 1)
    """Repeats in each backbone block after the stem."""
    neck: tuple[Size, ...] = (64, 128, 256)
    """Channels from the finest output stride to the coarsest backbone stride."""
    strides: tuple[Size, ...] = (8, 16, 32)
    pool: Annotated[int, Meta(ge=1, le=13)] = 5
    activation: Literal["silu", "relu", "leaky"] = "silu"
    attention: bool = True
    head: Literal["anchors", "hulls"] = "anchors"
    split: Literal[1, 2] = 1
    """The `hulls` head divides each cell this many times each way, for far less than a finer stride would cost."""
    second_look: tuple[Size, ...] = ()
    """Channels of a network that judges each hull again: at strides 2, 4, 8 and 16, then over its whole crop."""
    anchors: tuple[tuple[Positive, Positive], ...] = ()
    """Width and height in pixels, three for each stride. The trainer fits them when there are none."""

    def __post_init__(self) -> None:
        levels = [self.stem * 2**level for level in range(len(self.channels))][-len(self.neck) :]
        rules = {
            "`channels` needs three to six entries": 3 <= len(self.channels) <= 6,
            "`depths` needs one entry fewer than `channels`": len(self.depths) == len(self.channels) - 1,
            "`neck` needs two entries or more, and fewer than `channels`": 2 <= len(self.neck) < len(self.channels),
            "`channels` and `neck` must be multiples of 8": not any(width % 8 for width in self.channels + self.neck),
            f"`strides` must be the first of {levels}": self.strides
            and list(self.strides) == levels[: len(self.strides)],
            "the `hulls` head has one stride": self.head != "hulls" or len(self.strides) == 1,
            "`split` and `second_look` need the `hulls` head": self.head == "hulls"
            or (self.split, self.second_look) == (1, ()),
            "`split` needs a stride of 8 or more": self.split == 1 or 4 not in self.strides,
            "`second_look` needs five entries, or none": len(self.second_look) in (0, 5),
            "`stem` and `block` are fixed in lsdnet": self.family != "lsdnet"
            or (self.stem, self.block) == (2, "paper"),
            "`pool` must be odd": self.pool % 2,
            "`anchors` needs three pairs for each stride": len(self.anchors) in (0, 3 * len(self.strides)),
        }
        for rule, holds in rules.items():
            if not holds:
                raise ValueError(rule)

    @property
    def finest_cell_px(self) -> int:
        return self.strides[0] // self.split

    @property
    def coarsest_stride(self) -> int:
        return int(self.stem * 2 ** (len(self.channels) - 1))


class Card(Settings, frozen=True, kw_only=True):
    format: Literal[1] = 1
    name: str
    summary: str = ""
    classes: Annotated[tuple[str, ...], Meta(min_length=1)] = ("ship",)
    architecture: Architecture
    min_score: Share = 0.4
    """The default threshold."""
    longest_px: Annotated[int, Meta(ge=32, le=2048)] = 96
    """The longest hull that one pass is trusted with. Longer ones are left to a pass over shrunken pixels."""
    crowd_px: Annotated[int, Meta(ge=0, le=32)] = 0
    """Where hulls shorter than this lie close together, the pixels are enlarged and searched again."""
    chip_scale: Annotated[float, Meta(ge=0.1, le=8)] = 1.0
    """Pixels are enlarged by this much before the network sees them. Detectors do so themselves."""
    training: str = ""
    figures: dict[str, str] = {}
    limits: tuple[str, ...] = ()
    credits: tuple[str, ...] = ()
    terms: str = ""

    @property
    def oriented(self) -> bool:
        return self.architecture.head == "hulls"
