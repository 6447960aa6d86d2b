"""What to publish. conf/publish/default.yaml explains each key."""

from dataclasses import dataclass
from typing import Annotated
from zoneinfo import ZoneInfo

from floodvit.errors import require
from floodvit.fields import comma_list, option


@dataclass
class PublishConfig:
    formats: Annotated[list[str], option("--formats", "more polygon files", "gpkg,kml", comma_list)]
    timezone: Annotated[str, option("--timezone", "the report's local time", "ZONE")]
    title: Annotated[str, option("--title", "a title for the pages and pictures", "TEXT")]
    event_page: str | None

    def __post_init__(self) -> None:
        require(_is_zone(self.timezone), "publish.timezone", "a time zone's name, such as Asia/Kolkata")
        require(len(self.title) <= 120, "publish.title", "120 letters at most")


def _is_zone(name: str) -> bool:
    try:
        return bool(ZoneInfo(name))
    except KeyError, ValueError, OSError:
        return False
