"""The one way from a source to a delivery: the stages make a map, and the products are read from it."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from floodvit.errors import NoOverlapError
from floodvit.floodmap.evidence import Evidence
from floodvit.floodmap.flood_map import FloodMap
from floodvit.floodmap.vectorize import vectorize
from floodvit.memory import release_freed, small_gdal_cache
from floodvit.products.findings import Assessment
from floodvit.products.publish.delivery import Delivery
from floodvit.products.publish.manifest import write_manifest
from floodvit.products.publish.writer import Publication, Writer
from floodvit.result import Result
from floodvit.settings import PredictConfig
from floodvit.sources import Scene
from floodvit.sources.backdrop import Backdrop
from floodvit.sources.mosaic import Mosaic, open_mosaic
from floodvit.sources.source import MapSource, Source
from floodvit.stages.stage import Progress, Stage, Statement, Watch, Workspace
from floodvit.strip import Strip
from floodvit.summary import PolygonTotals, describe_config, describe_map, with_findings
from floodvit.tiling import run_ahead


class Chain(NamedTuple):
    """A source, and the stages that it goes through."""

    source: Source
    stages: list[Stage]
    unused: Statement  #: what is said for the stages that take no part

    @classmethod
    def open(cls, source: Source, config: PredictConfig) -> Chain:
        """Check every stage's inputs, before the slow work starts."""
        stages, warnings = [], []
        for stage_type in config.stage_types():
            try:
                stages.append(stage_type.open(source, config))
            except NoOverlapError as error:
                if not stage_type.is_optional:
                    raise
                warnings.append(error.as_warning())
        return cls(source, list(filter(None, stages)), Statement(config.stage_entries(), list(dict.fromkeys(warnings))))

    def classify(self, work: Workspace) -> FloodMap:
        """Each stage takes strips and gives strips, so no more than a few are ever held."""
        source = self.source
        strips: Iterable[Strip] = ()
        if isinstance(source, MapSource):
            strips = source.strips()
            source.paint(work.backdrop)
        for number, stage in enumerate(self.stages):
            strips = stage.apply(strips, work)
            if number == 0:
                strips = _reported(strips, source.grid.height, work.progress)
        flood_map = FloodMap.store(strips, source.grid, work.scratch)
        release_freed(source.grid)
        return flood_map

    def describe(self, flood_map: FloodMap, credits: Sequence[str] = ()) -> dict[str, Any]:
        """The part of summary.json that tells what was mapped, and how. ``credits`` join those of the stages."""
        statements = [*(stage.statement(flood_map) for stage in self.stages), Statement({}, credits=credits)]
        return describe_map(self.source, flood_map, self.unused, statements)


def open_source(scenes: Sequence[str | Path], config: PredictConfig, mosaic: str | None = None) -> Scene | Mosaic:
    """One scene, or several as the ``mosaic`` of this name."""
    return open_mosaic(list(map(str, scenes)), config.reading(config.ingest), mosaic)


def run(
    source: str | Path | Source,
    config: PredictConfig,
    progress: Progress = lambda stage, done: None,
    *,
    watch: Watch = lambda pixels: None,
    deliver: Callable[[Path, str, str], Delivery] = Delivery,
    more_writers: Sequence[type[Writer]] = (),
) -> Result:
    """Map a source, and write its folder.

    ``deliver`` takes the output folder, and the source's name and identity. ``more_writers`` come last.
    """
    seconds: dict[str, float] = {}
    with small_gdal_cache(), ExitStack() as stack:
        with _timed(seconds, "ingest"):
            opened = open_source([source], config) if isinstance(source, str | Path) else source
            chain, assessment = Chain.open(opened, config), Assessment.open(config, opened.grid)
            writer_types = [*config.writer_types(), *more_writers]
        delivery = stack.enter_context(deliver(Path(config.output_dir), opened.name, opened.identity))
        with _timed(seconds, "segment"):
            work = Workspace(delivery.scratch, Backdrop(opened.grid, delivery.scratch), progress, [watch])
            flood_map = chain.classify(work)
        summary = chain.describe(flood_map, assessment.layers.credits)

        with ExitStack() as resources, _background() as meanwhile:
            with _timed(seconds, "vectorize_and_write"):
                progress("writing", 0)
                facts = {key: summary[key] for key in opened.pass_facts}
                made = opened, config, chain.stages, flood_map, work.backdrop
                publication = Publication(*made, facts, summary["credits"], delivery.files, meanwhile, resources)
                writers = [writer_type(publication) for writer_type in writer_types]
                evidence = Evidence.about(flood_map, summary["input"]["modality"])
                pass_times = summary["input"].get("pass_times_utc") or [summary["acquired_utc"]]
                counting, totals = assessment.begin(flood_map, meanwhile, pass_times), PolygonTotals()
                for polygons in resources.enter_context(closing(run_ahead(vectorize(evidence, config.vectorize)))):
                    for add in (counting.add, totals.add, *(writer.add for writer in writers)):
                        add(polygons)
                release_freed(flood_map.grid)
                findings = counting.close()
            summary = with_findings(summary, totals, findings)
            with _timed(seconds, "report"):
                for writer in writers:
                    writer.close(findings, summary)
        summary |= {**describe_config(config, summary["input"]), "seconds": seconds}
        summary = write_manifest(summary, flood_map.grid, delivery.files)
        return Result(delivery.commit(), summary)


@contextmanager
def _background() -> Iterator[Callable[..., Future]]:
    """A function that runs another in a thread. Leaving the context waits for them all, and raises their errors."""
    futures: list[Future] = []
    with ThreadPoolExecutor(2) as pool:

        def submit(*call: Any) -> Future:
            futures.append(pool.submit(*call))
            return futures[-1]

        yield submit
    for future in futures:
        future.result()


@contextmanager
def _timed(seconds: dict[str, float], step: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[step] = round(time.perf_counter() - start, 3)


def _reported(strips: Iterable[Strip], height: int, progress: Progress) -> Iterator[Strip]:
    for strip in strips:
        progress("mapping", (strip.top + len(strip.classes)) / height)
        yield strip
