"""threadline beside agentsview and ripgrep, on a generated corpus."""
