"""How many planted facts survive a handoff. The scenarios and their filler are model-written."""

import sys
from pathlib import Path

# The session writers and the throwaway home are the test suite's, and tests/ is not a package.
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
