"""gRPC plumbing that clients and servers share."""

import os

# gRPC's core writes its own errors to stderr, and reads this when it is imported.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

ERROR_KEY = "threadline-error-bin"
VERSION_KEY = "threadline-version"
# A RepoRef. The call is answered as if nothing outside that repository existed.
REPO_KEY = "threadline-repo-bin"
# The native id of a session that the caller runs in, which `last` then never means. Repeatable.
ASKING_KEY = "threadline-asking-bin"
RAW_SCOPE = ("threadline-scope", "raw")
