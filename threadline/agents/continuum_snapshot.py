"""Continuum's snapshots"""

from threadline.agents import Agent

AGENT = Agent("continuum-snapshot")
