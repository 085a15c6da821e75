from continuity_service.port.context_fit import fit
from continuity_service.port.conversation import Call, Turn

BULK = "word " * 5000


def test_a_recent_payload_that_cannot_fit_is_shortened_and_no_turn_goes():
    call = Call("call_1", "Bash", {"command": "ls"}, BULK)
    turns = [
        Turn("Spare the quince.", answer="Yes."),
        Turn("List.", [call], "Listed."),
        Turn("Go on.", answer="Yes."),
    ]
    assert (
        fit(turns, 2000, []) == ["1 older tool payload shortened, to fit 2,000 tokens"]
        and len(turns) == 3
    )


def test_a_message_that_is_cut_is_a_loss_and_costs_no_call():
    turns = [
        Turn(BULK, [Call("call_1", "Bash", {"command": "ls"}, "pears", preface=BULK)], "Listed.")
    ]
    assert fit(turns, 2000, []) == ["2 messages shortened, to fit 2,000 tokens"] and turns[0].calls
