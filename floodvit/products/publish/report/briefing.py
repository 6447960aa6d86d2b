"""What every page and picture of one map is made from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from PIL import Image
from rasterio.windows import Window

from floodvit.grid import Grid
from floodvit.products.findings import Findings
from floodvit.products.impact.assess import Row
from floodvit.products.publish.district_geojson import stem_of
from floodvit.products.publish.news import Evolving, News
from floodvit.products.publish.report.quicklook import draw_quicklook
from floodvit.products.publish.report.sites import SiteTable, is_urgent, leading_table, outlines_of, site_tables
from floodvit.products.publish.report.still_map import StillMap
from floodvit.products.publish.report.story import Story, tell, with_news
from floodvit.products.publish.report.themes import Theme, themes_of
from floodvit.products.publish.writer import Publication

#: The writer that only an event has, and its folder.
SHEETS = "sheets"
_MAX_OUTLINES, _MAX_NAMES, _MAX_SHEETS = 1000, 35, 200


@dataclass(frozen=True)
class Briefing:
    grid: Grid
    story: Story
    tables: list[SiteTable]
    themes: list[Theme]
    backdrop: Image.Image | None
    backdrop_step: int
    news: Mapping[int | None, News]  #: as `Evolving.news` gives it. A single map has none

    @classmethod
    def of(cls, publication: Publication, findings: Findings, summary: dict[str, Any]) -> Self:
        flood_map, backdrop, tables = publication.flood_map, publication.backdrop, site_tables(findings)
        config, is_event = publication.config.publish, SHEETS in publication.config.writers
        for table in [table for table in tables if table.level and is_event][:1]:
            stems = {
                row["feature"]: stem_of(row) for row in findings.impact.units[0][:_MAX_SHEETS] if row["observed_ha"]
            }
            for row in table.rows:
                row["stem"] = stems.get(row["feature"])
        story = tell(summary, flood_map.grid, findings.impact, tables, config, is_event)
        news = publication.source.news(findings) if isinstance(publication.source, Evolving) else {}
        return cls(flood_map.grid, story, tables, list(themes_of(flood_map)), backdrop.image(), backdrop.step, news)

    @property
    def levels(self) -> list[SiteTable]:
        return [table for table in self.tables if table.level]

    @property
    def leading(self) -> SiteTable | None:
        return leading_table(self.tables)

    def still_map(self, window: Window) -> StillMap:
        still = StillMap.draw(self.grid, window, self.themes[0], self.backdrop, self.backdrop_step)
        still.scale_bar()
        return still

    def picture(self) -> Image.Image:
        """quicklook.png."""
        still, leading = self.still_map(self.grid.window), self.leading
        units: list[Row] = [row for level in self.levels[:1] for row in level.rows[:_MAX_OUTLINES]]
        if units:
            outlines = self.grid.clip(outlines_of(self.levels[0], units))
            still.outline(outlines, 40)
        if leading:
            still.mark(first := list(filter(is_urgent, leading.rows))[: len(self.story.first)])
            still.number(first)
        if units:
            still.name(units[:_MAX_NAMES], outlines[:_MAX_NAMES])
        return draw_quicklook(with_news(self.story, self.news.get(None)), still, self.themes[0].inks, units)
