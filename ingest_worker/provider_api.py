"""What a provider in another package may use.

These names are public; docs/providers.md describes them.
"""

from ingest_worker.provider_kit.calls import add_call, add_result
from ingest_worker.provider_kit.json_values import BadRecord, as_time
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.provider import Provider
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source, database_rows
from threadline.model import Action, Outcome, Relation, Tokens
from threadline.places import Places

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
