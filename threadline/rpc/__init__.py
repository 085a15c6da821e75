"""gRPC plumbing that clients and servers share."""

import os

# gRPC's core writes its own errors to stderr, and reads this when it is imported.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

ERROR_KEY = "threadline-error-bin"
VERSION_KEY = "threadline-version"
# A RepoRef. The call is answered as if nothing outside that repository existed.
REPO_KEY = "threadline-repo-bin"
RAW_SCOPE = ("threadline-scope", "raw")
# Both ends notice within a minute that the other has dropped off the network in the middle of a call.
KEEPALIVE = [
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
]
