"""Measurements that run from a checkout. They are not installed with the package."""

import sys
from pathlib import Path

# The session writers and the throwaway home are the test suite's, and tests/ is not a package.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
