"""Prunes an agent's own records, so that its reasoning and its screen history survive.

An agent's module here has a `prune`. An agent without one goes through its writer.
"""

from collections.abc import Callable

from continuity_service.history import History
from continuity_service.port.pruners.pruner import KEPT, Pruner, losses, title_of
from continuity_service.port.target import Layout
from threadline.system import agent_modules
from threadline.v1.history_pb2 import RELATION_SUBAGENT, Session
from threadline.v1.porting_pb2 import CopyPlan, CopyRequest

__all__ = ["KEPT", "losses", "natively", "title_of"]
_Prune = Callable[[Pruner], Layout | None]


def natively(
    history: History, session: Session, request: CopyRequest, planned: CopyPlan
) -> Layout | None:
    """The pruned copy's files. None when the session must go through a writer."""
    prune: _Prune | None = agent_modules.member(__name__, session.provider, "prune")
    if not prune or session.relation == RELATION_SUBAGENT:
        return None
    pruner = Pruner(history, session, request)
    if layout := prune(pruner):
        planned.losses.extend(pruner.losses())
        planned.bytes_before = sum(pruner.sizes.values())
        planned.bytes_after = sum(len(file.data) for file in layout.files)
    return layout
