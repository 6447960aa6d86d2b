"""sheets/: for each district of an event, a page to print and a picture to forward. They have no script."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

import numpy as np
import shapely
from PIL import Image
from rasterio.windows import Window

from floodvit.products.findings import Findings
from floodvit.products.impact.assess import Row
from floodvit.products.publish.news import bars_of
from floodvit.products.publish.report.briefing import SHEETS, Briefing
from floodvit.products.publish.report.kit import render
from floodvit.products.publish.report.map_data import data_url
from floodvit.products.publish.report.quicklook import draw_quicklook
from floodvit.products.publish.report.sites import SCORE, STATUSES, SiteTable, is_urgent, outlines_of
from floodvit.products.publish.report.still_map import StillMap, palette
from floodvit.products.publish.report.story import tell_of_unit, with_news
from floodvit.products.publish.report.tables import columns_of
from floodvit.products.publish.writer import Writer

#: More numbers than this would hide a district's map.
_MAX_NUMBERS, _MAX_NAMES = 120, 20
_MARGIN = 0.03


class Sheets(Writer):
    def close(self, findings: Findings, summary: dict[str, Any]) -> None:
        briefing = Briefing.of(self.publication, findings, summary)
        if not briefing.levels:
            return
        (folder := self.publication.folder / SHEETS).mkdir()
        by_district = {table.key: _by_district(table) for table in briefing.tables}
        for unit in (unit for unit in briefing.levels[0].rows if unit.get("stem")):
            page, picture = self._draw(
                briefing, unit, {key: rows[unit["feature"]] for key, rows in by_district.items()}
            )
            (folder / f"{unit['stem']}.html").write_bytes(page)
            picture.save(folder / f"{unit['stem']}.png", compress_level=1)

    def _draw(self, briefing: Briefing, unit: Row, rows: dict[str, list[Row]]) -> tuple[bytes, Image.Image]:
        """``rows`` are the district's own of each table."""
        config, leading, inks = self.publication.config, briefing.leading, briefing.themes[0].inks
        sites = rows[leading.key] if leading else []
        story = tell_of_unit(briefing.story, unit, briefing.levels[0].noun, leading, sites, config.publish.timezone)
        smaller = next(iter(briefing.levels[1:]), None)
        parts, urgent = rows[smaller.key] if smaller else [], list(filter(is_urgent, sites))
        (outline,) = briefing.grid.clip(outlines_of(briefing.levels[0], [unit]))
        inner = briefing.grid.clip(outlines_of(smaller, parts)) if smaller else np.zeros(0, object)
        bare = briefing.still_map(_window_round(outline).intersection(briefing.grid.window))
        bare.outline(inner, 70)
        bare.outline(np.array([outline]), width=3)

        def numbered(count: int) -> tuple[StillMap, int]:
            still = bare.copy()
            still.mark(urgent[:count])
            placed = still.number(urgent[:count])
            still.name(parts[:_MAX_NAMES], inner[:_MAX_NAMES])
            return still, placed

        still, placed = numbered(len(story.first))
        news, subject = briefing.news.get(unit["feature"]), "flood" if story.is_flood else "water"
        picture = draw_quicklook(with_news(story, news), still, inks, parts)
        still, placed = numbered(_MAX_NUMBERS) if urgent[len(story.first) :] else (still, placed)
        still.image.putpalette(palette(inks))
        tables = [(briefing.levels[0], [unit]), *([(smaller, parts)] if smaller and parts else [])]
        page = {
            "story": asdict(story),
            "zone": config.publish.timezone,
            "old_after_h": config.rescue.old_after_h,
            "event_page": config.publish.event_page and f"../{config.publish.event_page}",
            "statuses": STATUSES if urgent else {},
            "score": SCORE,
        }
        return render(
            "sheet.html",
            page=page,
            map_url=data_url(still.image, "PNG", compress_level=1),
            picture=f"{unit['stem']}.png",
            inks=inks.values(),
            noun=leading.noun if leading else "",
            news=news,
            subject=subject,
            bars=bars_of(news.days, subject, news.days) if news else [],
            newly=news.newly if news else {},
            sites=urgent,
            unnumbered=len(urgent) - placed,
            tables=[(table.title, columns_of(table._replace(rows=own), story.is_flood), own) for table, own in tables],
        ), picture


WRITER = Sheets


def _by_district(table: SiteTable) -> dict[int, list[Row]]:
    rows = defaultdict[int, list[Row]](list)
    for row in table.rows:
        rows[row["district_feature"]] += [] if row.get("is_beyond") else [row]
    return rows


def _window_round(outline: shapely.Geometry) -> Window:
    left, top, right, bottom = outline.bounds
    margin = _MARGIN * max(right - left, bottom - top) + 1
    return Window(*map(round, (left - margin, top - margin, right - left + 2 * margin, bottom - top + 2 * margin)))
