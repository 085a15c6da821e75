"""Prunes an agent's own records, so that its reasoning and its screen history survive.

Others go through a writer.
"""

from continuity_service.history import History
from continuity_service.port.pruners import claude, codex
from continuity_service.port.pruners.pruner import KEPT, Pruner, losses, title_of
from continuity_service.port.target import Layout
from threadline.v1.history_pb2 import RELATION_SUBAGENT, Session
from threadline.v1.porting_pb2 import CopyPlan, CopyRequest

__all__ = ["KEPT", "losses", "natively", "title_of"]
_NATIVE = {"claude": claude.prune, "codex": codex.prune}


def natively(
    history: History, session: Session, request: CopyRequest, planned: CopyPlan
) -> Layout | None:
    if session.provider not in _NATIVE or session.relation == RELATION_SUBAGENT:
        return None
    pruner = Pruner(history, session, request)
    if layout := _NATIVE[session.provider](pruner):
        planned.losses.extend(pruner.losses())
        planned.bytes_before = sum(pruner.sizes.values())
        planned.bytes_after = sum(len(file.data) for file in layout.files)
    return layout
