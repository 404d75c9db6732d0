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
    """Of the backbone, at strides 2, 4, 8 and so on."""
    depths: tuple[Annotated[int, Meta(ge=0, le=16)], ...] = (1, 2, 3, 1)
    """Repeats in each backbone block, from stride 4."""
    neck: tuple[Size, ...] = (64, 128, 256)
    """Channels from the finest output stride to the coarsest backbone stride."""
    strides: tuple[Size, ...] = (8, 16, 32)
    pool: Annotated[int, Meta(ge=1, le=13)] = 5
    activation: Literal["silu", "relu", "leaky"] = "silu"
    attention: bool = True
    head: Literal["anchors", "hulls"] = "anchors"
    anchors: tuple[tuple[Positive, Positive], ...] = ()
    """Width and height in pixels, three for each stride. The trainer fits them when there are none."""

    def __post_init__(self) -> None:
        levels = [2**level for level in range(1, len(self.channels) + 1)][-len(self.neck) :]
        rules = {
            "`channels` needs three to six entries": 3 <= len(self.channels) <= 6,
            "`depths` needs one entry fewer than `channels`": len(self.depths) == len(self.channels) - 1,
            "`neck` needs two entries or more, and fewer than `channels`": 2 <= len(self.neck) < len(self.channels),
            "`channels` and `neck` must be multiples of 8": not any(width % 8 for width in self.channels + self.neck),
            f"`strides` must be the first of {levels}": self.strides
            and list(self.strides) == levels[: len(self.strides)],
            "the `hulls` head has one stride": self.head != "hulls" or len(self.strides) == 1,
            "`pool` must be odd": self.pool % 2,
            "`anchors` needs three pairs for each stride": len(self.anchors) in (0, 3 * len(self.strides)),
        }
        for rule, holds in rules.items():
            if not holds:
                raise ValueError(rule)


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
