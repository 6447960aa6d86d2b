"""DIR/event/now/: a usual delivery of the event as last seen, with tables of duration and of what has changed."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from floodvit import pipeline
from floodvit.batch.event import places
from floodvit.batch.event.duration import zonal_durations
from floodvit.batch.event.own_files import replace_now
from floodvit.batch.event.settlements import settled_people
from floodvit.batch.event.situation import NowFindings, read_days
from floodvit.batch.event.source import EventMap
from floodvit.batch.event.store import Event, group_passes
from floodvit.batch.folder import Folder
from floodvit.batch.job import Staged, require_room
from floodvit.batch.ledger import digest
from floodvit.batch.recipe import deciding_settings
from floodvit.classes import HARMFUL, FloodClass
from floodvit.fields import with_value
from floodvit.floodmap.zonal import Zones
from floodvit.products.findings import Findings
from floodvit.products.publish.news import CHANGES, News
from floodvit.products.publish.tables import FORMAT_VERSION, write_table
from floodvit.products.publish.writer import Publication, Writer
from floodvit.settings import PredictConfig
from floodvit.sources.times import utc_text
from floodvit.version import __version__

#: The groups of settings that only a scene has use for. Sources that share an event may differ in them.
_OF_SCENES = ("ingest.", "tiling.", "segment.", "fuse.", "reference.ingest.")
_EXPOSURE = ("people_", "places_", "road_km_", "cropland_ha_", "built_up_ha_")
#: A district's sheet shows the trend of so many days.
_SHEET_DAYS = 30

Figures = dict[str, Any]
Closing = Callable[[Publication, Findings], None]


@dataclass
class Now:
    """Makes the delivery, and notes in the ledger what the page and the alerts need of it."""

    event: Event
    folder: Folder
    config: PredictConfig
    people_per_ha: float  #: the least density of a settlement
    _references: list[dict[str, str]] = field(init=False)
    _settings: str = field(init=False)

    def __post_init__(self) -> None:
        self._references = [{"name": Path(scene).name, "kind": "before"} for scene in self.config.reference.before]
        # Each scene's map has already been compared with the earlier pass, and corrected.
        for key in ("reference.before", "corrections.files"):
            self.config = with_value(self.config, key, [])
        # It has been cut to the area too, and the event's figures need a row for every district.
        self.config = with_value(self.config, "ingest.area", None)
        self.config = with_value(self.config, "publish.event_page", "../../index.html")
        self.config = replace(self.config, output_dir=str(self.folder.event), writers=[*self.config.writers, "sheets"])
        settings = {
            key: value for key, value in deciding_settings(self.config).items() if not key.startswith(_OF_SCENES)
        }
        self._settings = digest(settings, self.config.stages, self.config.writers, self.people_per_ha, __version__)

    def update(self, before_slow_work: Callable[[], None]) -> None:
        """Make it anew, if the event or the settings have changed."""
        event, ledger, fingerprint = self.event, self.event.ledger, self.event.fingerprint()
        made = [fingerprint, self._settings]
        if ledger.recall("now made of") == made and (self.folder.now.exists() or not ledger.recall("now")):
            return
        source, found = EventMap.open(event, self._references), list[NowFindings]()
        before_slow_work()
        with self._scratch() as scratch:
            if source:
                since, before = self._before(source)
                close = partial(self._tabulate, source, since, before, found.append)
                source = replace(source, news=partial(self._news, since, before, read_days(event, _SHEET_DAYS)[1]))
                files = self._run(source, self.config, close, scratch)
                # If an analyst has just corrected the old one, the next run takes that in and makes it again.
                if not replace_now(files, self.folder, ledger.recall("now corrected")):
                    return
            else:
                replace_now(None, self.folder, ledger.recall("now corrected"))
        with ledger:
            ledger.remember("now", asdict(found[0]) if found else None)
            ledger.remember("now made of", made)

    def _before(self, source: EventMap) -> tuple[int, dict[str, str] | None]:
        """The minute at which the newest pass began, and the state of each place until then, if there is one."""
        ledger, impact = self.event.ledger, self.config.impact
        since = group_passes(source.minutes)[-1][0]
        if not (impact.places or impact.districts) or not ledger.one("SELECT 1 FROM history WHERE minute < ?", since):
            return since, None
        key, known = self._key(since), ledger.recall("place states") or {}
        # Usually that is the last delivery. After several passes at once, or a late one, it is worked out.
        if key not in known and ledger.recall("has places") != [self._settings, False]:

            def close(publication: Publication, findings: Findings) -> None:
                known[key] = places.states_of(places.site_rows(findings))

            unwritten = with_value(replace(self.config, writers=[]), "publish.formats", [])
            with self._scratch() as scratch:
                self._run(replace(source, before=since), unwritten, close, scratch)
        return since, known.get(key, {})

    def _news(
        self, since: int, before: dict[str, str] | None, history: list[Figures], findings: Findings
    ) -> dict[int | None, News]:
        """``since`` and ``before`` are from `_before`, and ``history`` is `Situation.history`."""
        sites, names, news = places.site_rows(findings), self.event.districts.names, {}
        seen = {unit + 1 for (unit,) in self.event.ledger.all("SELECT unit FROM history WHERE minute >= ?", since)}
        for feature, rows in places.by_district(places.compare(sites, before), len(names)).items():
            # The newest pass says nothing of a district that it did not see.
            is_compared = bool(sites) and before is not None and (feature is None or feature in seen)
            days = [row for row in history if row["name"] == (names[feature - 1] if feature else None)]
            pass_utc = utc_text(60 * since) if is_compared else None
            news[feature] = News(days, pass_utc, places.count(rows, is_compared), rows)
        return news

    def _tabulate(
        self,
        source: EventMap,
        since: int,
        before: dict[str, str] | None,
        keep: Callable[[NowFindings], None],
        publication: Publication,
        findings: Findings,
    ) -> None:
        ledger, sites = self.event.ledger, places.site_rows(findings)
        shared = publication.pass_facts | {"format_version": FORMAT_VERSION}
        compared, is_compared = places.compare(sites, before), bool(sites) and before is not None
        if is_compared:
            changed = [row for change in CHANGES for row in compared if row["change"] == change]
            write_table(publication.folder / "changes.csv", places.COLUMNS, changed, shared)
        with ledger:
            earlier = {} if before is None else {self._key(since): before}
            ledger.remember("place states", earlier | {self._key(): places.states_of(sites)})
            ledger.remember("has places", [self._settings, bool(sites)])

        headline, districts = _write_durations(source, publication, findings, shared)
        for row in findings.impact.units[0] if findings.impact.units else ():
            districts[row["feature"] - 1] |= {key: value for key, value in row.items() if key.startswith(_EXPOSURE)}
        settled = settled_people(findings.impact, publication.flood_map, self.people_per_ha)
        for row, people in zip(districts, settled, strict=False):
            row |= people if row["people_in_any_water"] is not None else dict.fromkeys(people)
        headline |= _exposure(findings, districts)
        grouped = places.by_district(compared, len(districts))
        for row, own in zip((headline, *districts), grouped.values(), strict=True):
            row |= places.count(own, is_compared) if sites else {}
        changes_utc = utc_text(60 * since) if is_compared else None
        units = sorted(findings.impact.units[0], key=lambda row: row["feature"]) if findings.impact.units else []
        possible = publication.flood_map.area_ha[FloodClass.POSSIBLE_WATER]
        keep(
            NowFindings(
                self.event.fingerprint(),
                ledger.recall("basis"),
                headline,
                districts,
                places.worst(grouped[None]),
                changes_utc,
                [possible, *(row["possible_water_ha"] or 0 for row in units)],
            )
        )

    def _key(self, *before: int) -> str:
        return digest(self.event.fingerprint(*before), self._settings)

    @staticmethod
    def _run(source: EventMap, config: PredictConfig, close: Closing, scratch: Path) -> Path:
        """Run the pipeline into ``scratch``, with ``close`` as its last writer."""

        class Tables(Writer):
            def close(self, findings: Findings, summary: dict[str, Any]) -> None:
                close(self.publication, findings)

        files = pipeline.run(source, config, deliver=partial(Staged, scratch), more_writers=[Tables]).folder
        require_room(scratch)
        return files

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        scratch = Path(tempfile.mkdtemp(dir=self.folder.staging))
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _exposure(findings: Findings, districts: list[Figures]) -> Figures:
    """The districts' people, places, roads and crops added up. Without districts, those of the whole map."""
    if not districts:
        totals = findings.impact.totals | findings.impact.land_cover
        whole = {f"{key}_in_{c.label}": totals[key][c.label] for key in totals for c in HARMFUL}
        return whole | {f"{key}_in_any_water": sum(totals[key][c.label] for c in HARMFUL) for key in totals}
    known = {
        key: [row[key] for row in districts if row[key] is not None]
        for key in districts[0]
        if key.startswith(_EXPOSURE)
    }
    return {key: round(sum(values), 3) if values else None for key, values in known.items()}


def _write_durations(
    source: EventMap, publication: Publication, findings: Findings, shared: Figures
) -> tuple[Figures, list[Figures]]:
    """Write duration.csv. Returns the figures of all districts together, and those of each in the file's order."""
    zonings = [level.zones for level in findings.impact.layers.levels] or [Zones.whole(source.grid)]
    durations = zonal_durations(source.tiles(source.event.durations), zonings, publication.flood_map)
    headline, lines, districts = durations[0].figures(slice(None)), [], {}
    for of_level, rows in zip(durations, findings.impact.units, strict=False):
        for row in rows:
            figures = of_level.figures(row["feature"] - 1) if row["observed_ha"] else dict.fromkeys(headline)
            lines.append({key: row[key] for key in ("name", "level", "within", "feature", "observed_pct")} | figures)
            if of_level is durations[0]:
                districts[row["feature"]] = figures
    lines = lines or [headline]
    write_table(publication.folder / "duration.csv", lines[0], lines, shared)
    return headline, [districts[feature] for feature in sorted(districts)]
