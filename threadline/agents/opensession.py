"""The OpenSession format"""

from threadline.agents import Agent

AGENT = Agent("opensession")
