"""What a provider in another package may use. These names are public; docs/providers.md describes them."""

from ingest_worker.decoding import BadRecord, as_time
from ingest_worker.listing import Listing
from ingest_worker.provider import Provider
from ingest_worker.providers.shared.calls import add_call, add_result
from ingest_worker.reading import Reading
from ingest_worker.sample import Sample
from ingest_worker.session_log import SessionLog
from ingest_worker.sources import Source, database_rows
from threadline.locations import Places
from threadline.model import Action, Outcome, Relation, Tokens

__all__ = [
    "Action",
    "BadRecord",
    "Listing",
    "Outcome",
    "Places",
    "Provider",
    "Reading",
    "Relation",
    "Sample",
    "SessionLog",
    "Source",
    "Tokens",
    "add_call",
    "add_result",
    "as_time",
    "database_rows",
]
