"""ChatGPT's account export"""

from threadline.agents import Agent

AGENT = Agent("chatgpt-export", chat_app="chatgpt")
