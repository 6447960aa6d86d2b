"""What every writer of files is. A module names its own as ``WRITER``, and conf/predict.yaml lists them."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from floodvit.floodmap.flood_map import FloodMap
from floodvit.floodmap.vectorize import Features
from floodvit.products.findings import Findings
from floodvit.sources.backdrop import Backdrop
from floodvit.sources.source import Source
from floodvit.stages.stage import Stage

if TYPE_CHECKING:
    from floodvit.settings import PredictConfig


@dataclass(frozen=True)
class Publication:
    """A finished map, how it was made, and where its files go."""

    source: Source
    config: PredictConfig
    stages: Sequence[Stage]
    flood_map: FloodMap
    backdrop: Backdrop
    pass_facts: dict[str, Any]  #: the sensor and the pass time. A file is forwarded alone, so each repeats them
    credits: Sequence[str]  #: what the data's owners require every map to say
    folder: Path
    #: Runs a function with its arguments in another thread. The delivery waits for it, and fails if it does.
    meanwhile: Callable[..., Future]
    #: For files that stay open between calls. It is closed when the writers are done, or have failed.
    resources: ExitStack


class Writer:
    """It is made once the map is finished, is given each batch of polygons in turn, and is then closed."""

    format: ClassVar[str | None] = None  #: if it has one, it writes only when --formats names that

    def __init__(self, publication: Publication) -> None:
        self.publication = publication

    def add(self, polygons: Features) -> None:
        pass

    def close(self, findings: Findings, summary: dict[str, Any]) -> None:
        """``summary`` is that of summary.json, as yet without the settings and the list of files."""
