"""What a map is made from. A `Scene` gives bands for the network to classify, and a `MapSource` gives classes."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol

from floodvit.grid import Grid
from floodvit.sources.backdrop import Backdrop
from floodvit.sources.times import describe_pass
from floodvit.strip import Strip


class Source(Protocol):
    """Each member is as `Scene` explains it."""

    @property
    def name(self) -> str: ...

    @property
    def source(self) -> str: ...

    @property
    def grid(self) -> Grid: ...

    @property
    def identity(self) -> str: ...

    @property
    def acquired(self) -> datetime | None: ...

    @property
    def pass_facts(self) -> dict[str, str | None]: ...

    @property
    def warnings(self) -> tuple[str, ...]: ...

    def describe(self) -> dict[str, Any]: ...


@dataclass(frozen=True, kw_only=True)
class MapSource(ABC):
    """Ground that is already classified, as in a stored map or in someone else's mask. The stages add evidence to it
    and tell flood from normal water, but never overrule it."""

    name: str
    source: str
    grid: Grid
    identity: str
    sensor: str
    acquired: datetime | None
    warnings: tuple[str, ...] = ()
    #: Entries for summary.json that tell how it was made.
    provenance: Mapping[str, Any] = field(default_factory=dict)

    @abstractmethod
    def strips(self) -> Iterator[Strip]:
        """The map, from the top."""

    def paint(self, backdrop: Backdrop) -> None:  # noqa: B027 - most have no picture
        """Put a picture of the ground on the pages' backdrop, if there is one."""

    @property
    def pass_facts(self) -> dict[str, str | None]:
        return describe_pass(self.sensor, self.acquired)

    def describe(self) -> dict[str, Any]:
        return {"source": self.source, "modality": None, **self.grid.describe()}
