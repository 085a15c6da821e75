"""gRPC plumbing that clients and servers share."""

import os

# gRPC's core writes its own errors to stderr, and reads this when it is imported.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

ERROR_KEY = "threadline-error-bin"
VERSION_KEY = "threadline-version"
RAW_SCOPE = ("threadline-scope", "raw")
