"""index.html: the report of event/now, with what has changed, the trend, and links to the newest reports.

The headline, the alarms and the figures over time come from the ledger, so the page is written even without event/now.
"""

import json
import time
from collections import defaultdict
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from floodvit.batch.config import EventConfig
from floodvit.batch.event.overview import time_themes
from floodvit.batch.event.situation import Figures, Situation
from floodvit.batch.event.source import EventMap
from floodvit.batch.event.store import Event
from floodvit.classes import FloodClass
from floodvit.products.impact.assess import flood_is_unknown
from floodvit.products.publish.news import News, bars_of
from floodvit.products.publish.report import REPORT
from floodvit.products.publish.report.kit import as_block, read_blocks, render
from floodvit.products.publish.report.story import Story, lead, when_seen
from floodvit.products.publish.words import figure
from floodvit.sources.times import utc_text
from floodvit.version import __version__

_MAX_DISTRICTS = 200


def render_page(situation: Situation, event: Event, output_dir: Path, config: EventConfig) -> bytes:
    headline, is_flood = situation.headline, situation.subject == "flood"
    page, blocks = _report_of_now(situation, output_dir)
    if blocks and situation.now_is_current and len(situation.reports) > 1:
        source = EventMap.open(event, [])
        added = list(time_themes(source, headline)) if source else []
        page["themes"] += [legend for legend, _ in added]
        blocks["themes"] = as_block([*json.loads(blocks["themes"]), *(theme for _, theme in added)])
    story = _story(situation, Story(**page["story"]) if blocks else Story("", "", is_flood=is_flood), page)
    page |= {"story": asdict(story), "zone": situation.timezone, "old_after_h": config.old_after_h, "event_page": None}
    seen = [row for row in situation.districts if row["observed_ha"]]
    days = defaultdict[str | None, list[Figures]](list)
    for row in situation.history:
        days[row["name"]].append(row)
    return render(
        "event.html",
        page=page,
        blocks=blocks,
        situation=situation,
        news=News(days[None], situation.changes_utc, headline, situation.places),
        bars={name: bars for name in days if (bars := bars_of(days[name], situation.subject, situation.history))},
        districts=seen[:_MAX_DISTRICTS],
        more_districts=len(seen[_MAX_DISTRICTS:]),
        reports=[row | {"amount": _amount(row, is_flood)} for row in situation.reports],
        written=utc_text(time.time()),
        version=__version__,
    )


def _report_of_now(situation: Situation, output_dir: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """What its template was given, and its blocks of data. Without that report, there are no blocks."""
    path = output_dir / str(situation.now) / REPORT
    blocks = read_blocks(path) if situation.now and path.is_file() else {}
    if "page" not in blocks:
        return {"statuses": {}, "district_names": {}}, {}
    page = json.loads(blocks.pop("page"))
    return page | {"sheets": page["sheets"] and f"{situation.now}/{page['sheets']}"}, blocks


def _story(situation: Situation, story: Story, page: dict[str, Any]) -> Story:
    """The report's story, with the ledger's hectares and times, which alerts give too."""
    headline, outside = situation.headline, situation.outside and situation.outside[f"{situation.subject}_ha"]
    if not headline["observed_ha"]:
        words = "No dated pass has seen the districts" if situation.outside else "No dated pass has seen the ground"
        story = replace(story, headline=words if situation.reports else "No pass yet")
    else:
        whole = f"the {page['district_noun']}s" if page.get("district_noun") else "the districts"
        amounts = headline | {"observed_pct": headline["observed_pct"] or 100}
        story = replace(
            story,
            headline=lead(amounts, situation.subject == "flood", whole),
            when=when_seen(headline["oldest_utc"], headline["newest_utc"], situation.timezone),
            newest_utc=headline["newest_utc"],
        )
    beyond = f"Outside the districts: {figure(outside)} ha more" if outside else ""
    return replace(story, where=". ".join(filter(None, [story.where, beyond])))


def _amount(report: Figures, is_flood: bool) -> float | None:
    """A map's hectares of flood, or of water, if it can tell."""
    area = {flood_class: report["area_ha"].get(flood_class.label, 0) for flood_class in FloodClass}
    unseen = area[FloodClass.NOT_OBSERVED] + area[FloodClass.OUTSIDE]
    if sum(area.values()) <= unseen or (is_flood and (flood_is_unknown(area) or not report["referenced"])):
        return None
    return area[FloodClass.FLOOD if is_flood else FloodClass.WATER]
