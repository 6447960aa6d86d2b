"""How the runs on a folder stand. It only reads, and does not wait for a run to end."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from floodvit.batch.ledger import Ledger, open_ledger
from floodvit.errors import require
from floodvit.products.publish.words import duration
from floodvit.sources.times import utc_text

FORMAT_VERSION = 1
#: A source that has not been run for this long, while another has, is taken to be out of use.
_RETIRED_S = 7 * 86400
_SOURCES = f"SELECT * FROM sources WHERE ran > (SELECT max(ran) FROM sources) - {_RETIRED_S}"
_DELIVERED = "FROM acquisitions WHERE NOT withdrawn AND staged IS NULL"
#: For a ledger of version 1, which records no limits: the longest silence, and the greatest age of the newest pass.
_RELEASED_LIMITS_H = 3, 312


@dataclass
class StatusConfig:
    """conf/status.yaml explains each key."""

    output_dir: str
    max_silence_h: float
    max_data_age_h: float | None

    def __post_init__(self) -> None:
        require(0 <= self.max_silence_h < 1e6, "max_silence_h", "hours, or 0 for the batch's own limit")
        require(0 <= (self.max_data_age_h or 0) < 1e6, "max_data_age_h", "hours, 0 for the batch's own limit, or null")


@dataclass(frozen=True)
class Health:
    """The one rule for what is stale, which `status` and the page share."""

    #: What is wrong now, each with a sentence as its "text". The "kind" is one of: "stopped" (the last run on a source
    #: failed), "alerts" (one is unsent), "now" (event/now is behind), "silent" and "no_pass" (a time below has passed).
    troubles: list[dict[str, str]]
    silent_from_utc: str | None  #: when it turns stale if no further run succeeds
    no_pass_from_utc: str | None  #: when it turns stale if no newer pass is mapped
    max_silence_h: float
    max_data_age_h: float | None


def read_health(ledger: Ledger, max_silence_h: float = 0, max_data_age_h: float | None = 0) -> Health:
    """A limit of 0 is the one that the batch last ran with."""
    own_silence_h, own_age_h = ledger.recall("limits") or _RELEASED_LIMITS_H
    silence_h, age_h = max_silence_h or own_silence_h, own_age_h if max_data_age_h == 0 else max_data_age_h
    sources, now, troubles = ledger.all(_SOURCES), time.time(), []
    for source, _, succeeded, problem in sources:
        if problem:
            troubles.append(("stopped", f"Mapping has stopped: the last run on {source} failed. {problem}"))
        elif succeeded + silence_h * 3600 < now:
            troubles.append(("silent", f"No run on {source} has succeeded in the last {duration(silence_h)}."))
    troubles += [] if sources else [("silent", "No run has succeeded.")]
    notes = ledger.recall("troubles") or {}
    troubles += [("alerts", f"An alert is unsent: {note}") for note in notes.get("alerts", ())]
    troubles += [("now", f"The evacuation list is out of date: {note}") for note in notes.get("now", ())]
    (newest,) = ledger.one(f"SELECT 60 * max(minute) {_DELIVERED}")
    no_pass_from = age_h and (newest or 0) + age_h * 3600
    if age_h and no_pass_from and no_pass_from < now:
        troubles.append(("no_pass", f"No pass from the last {duration(age_h)} has been mapped."))
    silent_from = min((row["succeeded"] + silence_h * 3600 for row in sources if row["succeeded"]), default=None)
    listed = [{"kind": kind, "text": f"{text.rstrip('.')}."} for kind, text in troubles]
    return Health(listed, _utc(silent_from), _utc(newest and no_pass_from), silence_h, age_h)


def read_status(config: StatusConfig) -> dict[str, Any]:
    with open_ledger(Path(config.output_dir), create=False) as ledger:
        ledger.run("BEGIN")  # so that the figures agree with each other
        sources, health = ledger.all(_SOURCES), read_health(ledger, config.max_silence_h, config.max_data_age_h)
        delivered, last_delivery, newest = ledger.one(f"SELECT count(*), max(delivered), 60 * max(minute) {_DELIVERED}")
        rows = ledger.all("SELECT name, state, attempts, due, note FROM arrivals WHERE state != 'done' ORDER BY name")
        skipped = ledger.all("SELECT name, note FROM arrivals WHERE state = 'done' AND note NOTNULL ORDER BY name")
        left_out = ledger.all("SELECT name, note FROM acquisitions WHERE note NOTNULL AND NOT withdrawn ORDER BY name")
        alerts = dict(map(tuple, ledger.all("SELECT state, count(*) FROM alerts GROUP BY state")))
    return {
        "format_version": FORMAT_VERSION,
        "stale": bool(health.troubles),
        "reasons": [trouble["text"] for trouble in health.troubles],
        "last_success_utc": _utc(max((source["succeeded"] or 0 for source in sources), default=None)),
        "last_delivery_utc": _utc(last_delivery),
        "newest_pass_utc": _utc(newest),
        "delivered": delivered,
        "sources": [
            {"source": source, "last_run_utc": _utc(ran), "last_success_utc": _utc(succeeded), "problem": problem}
            for source, ran, succeeded, problem in sources
        ],
        "backlog": [
            {"name": row["name"], "due_utc": _utc(row["due"]), "note": row["note"]}
            for row in rows
            if row["state"] == "waiting"
        ],
        "failures": [
            {"name": name, "attempts": attempts, "retry_utc": _utc(due * (state == "retrying")), "note": note}
            for name, state, attempts, due, note in rows
            if state in ("retrying", "failed")
        ],
        "unknown": [{"name": row["name"], "note": row["note"]} for row in rows if row["state"] == "unknown"],
        "skipped": list(map(dict, skipped)),
        "left_out": list(map(dict, left_out)),
        "alerts": {state: alerts.get(state, 0) for state in ("sent", "pending", "expired")},
    }


def _utc(seconds: float | None) -> str | None:
    return utc_text(seconds) if seconds else None
