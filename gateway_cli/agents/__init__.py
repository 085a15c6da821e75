"""One module for each agent, each with an `AGENT`."""
