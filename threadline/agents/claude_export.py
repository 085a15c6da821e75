"""Claude.ai's account export"""

from threadline.agents import Agent

AGENT = Agent("claude-export")
