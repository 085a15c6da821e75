"""A whole session as a chat, for a dataset."""

from continuity_service.history import History
from continuity_service.port.conversation import NO_ANSWER, NO_PROMPT
from continuity_service.port.preparation import Preparer
from continuity_service.port.target import document
from threadline import markers
from threadline.v1 import porting_pb2 as pb
from threadline.v1.history_pb2 import KIND_COMPACTION


def chat(history: History, request: pb.ChatRequest) -> pb.ChatResponse:
    """What a session copied is left out, so that nothing is learned twice, and so is every stand-in
    for a reply.
    """
    session = history.session(request.session)
    preparer = Preparer(shell=None)
    events = history.events(session.id, 0, None, raw=False, home=request.home or "/")
    preparer.add(
        session.id, (one for one in events if not one.inherited and one.kind != KIND_COMPACTION)
    )
    response = pb.ChatResponse(session_id=session.id)
    for turn in preparer.turns():
        if (
            turn.prompt != NO_PROMPT
            and not markers.find(turn.prompt)
            and (turn.calls or turn.answer not in ("", NO_ANSWER))
        ):
            response.messages.add(role="user", text=turn.prompt.removeprefix(markers.RELAYED))
            for call in turn.calls:
                given = document(call.arguments).decode()
                response.messages.add(
                    role="assistant",
                    text=call.preface,
                    call_id=call.id,
                    tool=call.name,
                    arguments=given,
                )
                response.messages.add(role="tool", text=call.output, call_id=call.id)
            if turn.answer not in ("", NO_ANSWER):
                response.messages.add(role="assistant", text=turn.answer)
    return response
