"""The settings of one map. conf/predict.yaml and its groups explain each key."""

from dataclasses import dataclass, fields, replace
from importlib import import_module
from importlib.util import find_spec
from typing import Annotated, Any

from floodvit.errors import require
from floodvit.fields import files_in, local, option
from floodvit.floodmap.vectorize import VectorizeConfig
from floodvit.products.impact.layers import ImpactConfig
from floodvit.products.publish.config import PublishConfig
from floodvit.products.publish.writer import Writer
from floodvit.products.rescue.plan import RescueConfig
from floodvit.sources import IngestConfig
from floodvit.sources.config import CONTEXT
from floodvit.sources.mask import MaskConfig
from floodvit.stages.corrections import CorrectionsConfig
from floodvit.stages.fuse import FuseConfig
from floodvit.stages.land_cover import LandCoverConfig
from floodvit.stages.possible import PossibleConfig
from floodvit.stages.reference import ReferenceConfig
from floodvit.stages.segment import SegmentConfig
from floodvit.stages.stage import Stage
from floodvit.stages.terrain import TerrainConfig
from floodvit.tiling import TilingConfig


@dataclass
class PredictConfig:
    """A stage's group needs a field here only if other code reads it, or if it has command-line options."""

    ingest: IngestConfig
    tiling: TilingConfig
    segment: SegmentConfig
    fuse: FuseConfig
    corrections: CorrectionsConfig
    reference: ReferenceConfig
    land_cover: LandCoverConfig
    terrain: TerrainConfig
    possible: PossibleConfig
    vectorize: VectorizeConfig
    impact: ImpactConfig
    rescue: RescueConfig
    publish: PublishConfig
    stages: Annotated[list[str], local()]
    writers: Annotated[list[str], local()]
    output_dir: Annotated[str, option("--output", "where each scene's folder goes", "DIR", is_local=True)]
    context: Annotated[str | None, CONTEXT]

    def reading(self, ingest: IngestConfig) -> IngestConfig:
        """How to read any of the map's scenes, with the map's DEM and districts unless ``ingest`` names its own."""
        dem = ingest.dem or self.ingest.dem or self.terrain.dem
        return replace(ingest, dem=dem, districts=ingest.districts or self.ingest.districts or self.impact.districts)

    def stage_types(self) -> list[type[Stage]]:
        """Those that ``stages`` names. An order that cannot work is refused, as is a layer that no stage would read."""
        require(self.stages[:1] == ["segment"], "stages", "segment first")
        stages = [stage_type(name) for name in self.stages]
        for number, stage in enumerate(stages):
            too_late = {band for later in stages[number + 1 :] for band in later.provides} - {*stage.provides}
            in_order = too_late.isdisjoint({*stage.needs} - {band for one in stages[:number] for band in one.provides})
            require(in_order, "stages", f"{self.stages[number]} after the stages whose bands it needs")
        for group in {key.partition(".")[0] for key in files_in(self)} - {*self.stages}:
            require(not find_spec(f"floodvit.stages.{group}"), "stages", f"{group} among them, to use its files")
        return stages

    def stage_entries(self) -> dict[str, Any]:
        """The summary's entries when no stage takes part. They are there even for one that ``stages`` leaves out."""
        groups = [group.name for group in fields(self) if find_spec(f"floodvit.stages.{group.name}")]
        return {key: value for name in (*groups, *self.stages) for key, value in stage_type(name).unused.items()}

    def writer_types(self) -> list[type[Writer]]:
        writers = [_member("floodvit.products.publish", name, "WRITER", "writers") for name in self.writers]
        formats = [writer.format for writer in writers if writer.format]
        require({*self.publish.formats} <= {*formats}, "publish.formats", f"any of {', '.join(formats)}")
        return [writer for writer in writers if writer.format in (None, *self.publish.formats)]


@dataclass
class AssessConfig(PredictConfig):
    mask: MaskConfig


def stage_type(name: str) -> type[Stage]:
    return _member("floodvit.stages", name, "STAGE", "stages")


def _member(package: str, module: str, name: str, key: str) -> Any:
    exists = module.isidentifier() and find_spec(f"{package}.{module}")
    member = getattr(import_module(f"{package}.{module}"), name, None) if exists else None
    require(member is not None, key, f"names of modules in {package}, which {module} is not")
    return member
