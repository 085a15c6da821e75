"""How many planted facts survive a handoff. The scenarios and their filler are model-written."""
