"""Writers of made-up sessions in each agent's own format.

Every writer has the methods that the contract suite uses: prompt, inject, think, say, shell, edit,
save and remove. The rest are its agent's own.
"""

from agents.claude import ClaudeSession
from agents.codex import CodexSession

WRITERS = {writer.provider: writer for writer in (ClaudeSession, CodexSession)}
