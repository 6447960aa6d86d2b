"""Raise an alert when a district's water passes a threshold or reaches people, and keep it until it has been sent."""

import json
import logging
import time
from collections.abc import Iterable
from pathlib import Path

from floodvit.batch.channels import Channel
from floodvit.batch.config import AlertsConfig
from floodvit.batch.event.situation import Figures, NowFindings, standings
from floodvit.batch.event.store import Event
from floodvit.batch.ledger import Ledger
from floodvit.classes import HARMFUL, FloodClass
from floodvit.sources.times import SAME_PASS_MINUTES

#: The changes by which a place comes to be in water.
_REACHED = ("newly_in_water", "first_seen_in_water")
log = logging.getLogger(__name__)


def raise_alerts(event: Event, output_dir: Path, config: AlertsConfig) -> None:
    """Queue what the latest state calls for. Doing so again changes nothing. The caller commits."""
    ledger, found, (by_unit, *_) = event.ledger, NowFindings.recall(event.ledger), standings(event.ledger)
    recent = "SELECT minute FROM acquisitions WHERE minute >= ? AND live AND NOT withdrawn"
    live = {minute for (minute,) in ledger.all(recent, _oldest_minute(config))}
    reported = {name: marks for name, *marks in ledger.all("SELECT district, threshold_ha, inhabited FROM reported")}
    is_current = found is not None and found.fingerprint == event.fingerprint()

    def passed(areas: Iterable[float]) -> float:
        hectares = sum(areas)
        return max((threshold for threshold in config.flood_ha if hectares >= threshold), default=0)

    for unit, name in enumerate(event.districts.names):
        standing, (mark, was_inhabited) = by_unit[unit], reported.get(name, [0, False])
        exposure = found.districts[unit] if found else {}
        inhabited = _inhabited_water(exposure, config.people)
        kinds = list(dict.fromkeys([FloodClass.FLOOD, *inhabited]))
        wet = {minute: sum(areas[kind] for kind in kinds) for minute, areas in standing.by_minute.items()}
        # Only a sight of less water lowers the marks: neither cloud nor the passing of time does.
        mark, was_inhabited = min(mark, passed(wet.values())), bool(was_inhabited and (inhabited or not found))
        fresh = {minute: hectares for minute, hectares in wet.items() if minute in live and hectares}
        threshold, minute = passed(fresh.values()), max(fresh, default=0)
        is_inhabited = any(standing.by_minute[seen][kind] for seen in fresh for kind in inhabited)
        # The changes are those of the newest pass, which may be one that raises no alert.
        is_newest = is_current and max(standing.by_minute, default=0) - minute < SAME_PASS_MINUTES
        has_spread = is_newest and any(exposure.get(change) for change in _REACHED)

        due = None
        is_over = threshold > mark or (threshold and config.repeat)
        if is_over and not _was_told(ledger, name, minute, threshold):
            due = threshold
        elif is_inhabited and (
            not was_inhabited or ((has_spread or config.repeat) and not _was_told(ledger, name, minute, 0))
        ):
            due = 0
        if due is not None:
            # It words its figures as the pages do, and most runs need not load those.
            from floodvit.batch.alert_message import Crossing, compose

            message = compose(Crossing(unit, standing, kinds, minute, due), event, found, output_dir, config.base_url)
            values = message["id"], name, minute, json.dumps(message)
            ledger.run("INSERT OR IGNORE INTO alerts VALUES (?, ?, ?, ?, 'pending')", *values)
            mark, was_inhabited = max(mark, due), was_inhabited or is_inhabited
        if [mark, was_inhabited] != reported.get(name, [0, False]):
            ledger.run("REPLACE INTO reported VALUES (?, ?, ?)", name, mark, was_inhabited)


def send_alerts(ledger: Ledger, channels: list[Channel], config: AlertsConfig) -> list[str]:
    """Send what is pending, oldest first, and return what went wrong."""
    problems: list[str] = []
    down: set[Channel] = set()
    for alert in ledger.all("SELECT * FROM alerts WHERE state = 'pending' ORDER BY minute, rowid"):
        if alert["minute"] < _oldest_minute(config):
            problems.append(f"the alert for {alert['district']} is too old to send, and is dropped")
            with ledger:
                ledger.run("UPDATE alerts SET state = 'expired' WHERE id = ?", alert["id"])
                # Someone has not been told, so the district's next pass may tell them.
                ledger.run("DELETE FROM reported WHERE district = ?", alert["district"])
            continue
        taken = {channel for (channel,) in ledger.all("SELECT channel FROM receipts WHERE alert = ?", alert["id"])}
        for channel in (channel for channel in channels if channel.id not in taken and channel not in down):
            subject = f"the alert for {alert['district']}, to the address on line {channel.line}"
            if failure := channel.send(json.loads(alert["message"])):
                problems.append(f"{subject}: not sent ({failure}). The next run tries again")
                # One that is down would hold up every alert, but one that refuses this alert may take the next.
                down |= set() if failure == "HTTP 400" else {channel}
                continue
            with ledger:
                ledger.run("INSERT INTO receipts VALUES (?, ?)", alert["id"], channel.id)
            taken.add(channel.id)
            log.info("%s: sent", subject)
        if channels and all(channel.id in taken for channel in channels):
            with ledger:
                ledger.run("UPDATE alerts SET state = 'sent' WHERE id = ?", alert["id"])
    return problems


def _oldest_minute(config: AlertsConfig) -> float:
    return time.time() / 60 - config.max_age_h * 60


def _was_told(ledger: Ledger, district: str, minute: int, threshold_ha: float) -> bool:
    """Whether the pass of this minute has already raised an alert at this threshold or a higher one."""
    query = "SELECT 1 FROM alerts WHERE district = ? AND abs(minute - ?) < ? AND json_extract(message, ?) >= ?"
    return bool(ledger.one(query, district, minute, SAME_PASS_MINUTES, "$.threshold_ha", threshold_ha))


def _inhabited_water(exposure: Figures, people: int) -> list[FloodClass]:
    """The kinds of a district's water in which a place stands, or so many settled people."""
    return [
        kind
        for kind in HARMFUL
        if exposure.get(f"places_in_{kind.label}") or (exposure.get(f"people_settled_in_{kind.label}") or 0) >= people
    ]
