"""Bring the alerts, the event's files and the page up to date with the ledger."""

from collections.abc import Callable

from floodvit.batch.alerts import raise_alerts, send_alerts
from floodvit.batch.arrivals import OUTDATED
from floodvit.batch.channels import Channel
from floodvit.batch.config import BatchConfig, EventConfig
from floodvit.batch.event import files
from floodvit.batch.event.situation import read_situation
from floodvit.batch.event.store import Event
from floodvit.batch.folder import Folder
from floodvit.batch.ledger import digest
from floodvit.version import __version__
from floodvit.writing import write_whole

_SHOWN = (
    "SELECT max(delivered), count(*), sum(withdrawn) FROM acquisitions",
    "SELECT count(*), group_concat(name) FROM arrivals WHERE state IN ('retrying', 'failed')",
    OUTDATED,
)


def refresh(
    event: Event, folder: Folder, channels: list[Channel], config: BatchConfig, complain: Callable[[str], None]
) -> None:
    ledger = event.ledger
    if ledger.one("SELECT 1 FROM acquisitions WHERE staged IS NOT NULL"):
        return
    shown = digest([tuple(ledger.one(q)) for q in _SHOWN], event.basis, config.event, config.alerts, __version__)
    outdated = ledger.recall("shown") != shown or not folder.index.stat().st_size
    if outdated:
        with ledger:
            event.update()
            if channels:
                raise_alerts(event, config.alerts)
    for problem in send_alerts(ledger, channels, config.alerts):
        complain(problem)
    if outdated:
        _publish(event, folder, config.event)
        with ledger:
            ledger.remember("shown", shown)


def _publish(event: Event, folder: Folder, config: EventConfig) -> None:
    from floodvit.batch.event.overview import draw_overview
    from floodvit.batch.event.page import render_page

    lattice, situation = event.lattice, read_situation(event, config.trend_days)
    if lattice:
        files.write_rasters(event, lattice, folder.event, folder.staging)
    files.write_tables(situation, folder.event, folder.staging)
    page = render_page(event, situation, draw_overview(event, lattice) if lattice else None, config)
    write_whole(folder.index, page, folder.staging)
