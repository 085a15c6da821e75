"""How a run went: its family, workflows, tool calls and compactions, and the whole archive's
totals.
"""
