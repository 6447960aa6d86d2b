"""What every stage is. A module here names its stage as ``STAGE``, and conf/predict.yaml lists the modules."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from floodvit.floodmap.flood_map import FloodMap
from floodvit.sources.backdrop import Backdrop
from floodvit.sources.pixels import Pixels
from floodvit.sources.source import Source
from floodvit.strip import MapBand, Strip

if TYPE_CHECKING:
    from floodvit.settings import PredictConfig

#: Is called with the name of a step, and the share of it that is done.
Progress = Callable[[str, float], None]
#: Is shown each strip of a scene as it is read, in the reading thread. It must not change the strip.
Watch = Callable[[Pixels], None]


class Workspace(NamedTuple):
    """What a stage may use while one map is made."""

    scratch: Path  #: a folder that is removed afterwards
    backdrop: Backdrop
    progress: Progress
    watches: Sequence[Watch] = ()


class Statement(NamedTuple):
    """What a stage has to say of a finished map."""

    summary: Mapping[str, Any] = MappingProxyType({})  #: entries for summary.json
    warnings: Sequence[str] = ()
    credits: Sequence[str] = ()  #: what the owners of its layers ask every map to say
    #: Warnings that only the scene could give again, which a correction therefore carries over.
    scene_warnings: Sequence[str] = ()
    alarms: Sequence[str] = ()  #: warnings that put the whole map in doubt, and so come first


class Stage(ABC):
    """A stage is immutable. Whatever it counts, it notes in a band and reads back from the finished map."""

    #: The dataclass of the settings under the module's name, unless `PredictConfig` declares them or there are none.
    settings: ClassVar[type | None] = None
    #: The auxiliary bands that it reads, and may use up, where the map has them; and those that it may add.
    needs: ClassVar[tuple[MapBand, ...]] = ()
    provides: ClassVar[tuple[MapBand, ...]] = ()
    #: Whether a map is still made when its layer lies elsewhere.
    is_optional: ClassVar[bool] = False
    #: Its entries in summary.json when it takes no part.
    unused: ClassVar[Mapping[str, Any]] = MappingProxyType({})

    @classmethod
    @abstractmethod
    def open(cls, source: Source, config: PredictConfig) -> Self | None:
        """Check its inputs, before any slow work. None if it has nothing to do for this source and these settings.

        It raises `NoOverlapError` for a layer that lies elsewhere. An `is_optional` stage is then left out.
        """

    @abstractmethod
    def apply(self, strips: Iterable[Strip], work: Workspace) -> Iterator[Strip]:
        """Give the map from the top. A stage that must see all of it first stores a draft `FloodMap` in scratch."""

    def statement(self, flood_map: FloodMap) -> Statement:
        return Statement()

    def explain(self, flood_map: FloodMap, pixel: tuple[int, int]) -> Iterable[str]:
        """Sentences about one (row, column), for `floodvit explain`."""
        return ()
