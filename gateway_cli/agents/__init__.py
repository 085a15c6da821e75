"""One module for each agent that the gateway must know more of than `threadline.agents` says.

A module has either or both of these:

- `AGENT`, an `install.declaration.Agent`: its settings entries and its hook dialect.
- `port_facts(folder, cwd)`: what its writer must know of this machine. It is given the agent's
  folder and the session's. It may read settings, and must return no secret.

A hook imports its agent's module for the dialect, so the editors are imported where they are used.
"""
