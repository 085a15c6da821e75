"""A long event keeps as much of its two ends as its allowance holds, whatever its length."""

import re
from itertools import count, islice

from agents import ClaudeSession
from hypothesis import example, given, settings
from hypothesis import strategies as st

from search_service.replies.excerpts import MASK_MARGIN, Cutter, masked_end, masked_start
from threadline.redaction import redact

TOKEN = "ghp" + "_" + "Zx81Qw7Er5Ty3Ui9Op0As2Df4Gh6JkLmNb8V"
KEY = (
    "-----BEGIN PRIVATE KEY-----\n"
    + "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n" * 200
    + "-----END PRIVATE KEY-----"
)
PROSE = " ".join(f"row{number}" for number in islice(count(), 30_000))
CUT = re.compile(r"\n\[… ([\d,]+) characters cut …\]\n")


def test_every_length_keeps_its_two_ends():
    for length in range(3 * (12_000 + MASK_MARGIN)):
        text = PROSE[:length]
        shown = Cutter(str, 12_000, [text]).fit(text)
        if length <= 12_000:
            assert shown == text
        else:
            assert (
                shown == f"{text[:6000]}\n[… {length - 12_000:,} characters cut …]\n{text[-6000:]}"
            )


pieces = st.integers(0, 30_000).map(lambda length: PROSE[:length]) | st.sampled_from(
    [TOKEN, KEY, f"{KEY}\n" * 5]
)


@settings(max_examples=60)
@given(st.lists(pieces, max_size=7).map("\n".join), st.integers(0, 50_000))
@example(f"{PROSE[:5990]} {TOKEN} {PROSE[:5990]}", 12_000)
@example(f"{KEY}\n" * 12 + PROSE, 12_000)
@example(PROSE + f"\n{KEY}" * 12, 12_000)
def test_the_ends_are_those_of_the_whole_masked_text(text, allowance):
    whole, cutter = redact(text), Cutter(redact, allowance, [text])
    shown, half = cutter.fit(text), allowance // 2
    assert cutter.cut == (min(len(text), len(whole)) > allowance)
    if cutter.cut:
        assert CUT.split(shown)[::2] == [whole[:half], whole[len(whole) - half :]]
    else:
        assert shown == whole
    assert masked_start(text, allowance, redact) == whole[:allowance]
    assert masked_end(text, allowance, redact) == whole[max(len(whole) - allowance, 0) :]


@given(st.lists(st.integers(0, 40_000), min_size=1, max_size=6), st.integers(100, 50_000))
def test_no_text_of_an_event_is_starved_by_another(lengths, allowance):
    texts = [PROSE[:length] for length in lengths]
    cutter = Cutter(str, allowance, texts)
    kept = [len(CUT.sub("", cutter.fit(text))) for text in texts]
    assert min(sum(lengths), allowance) - 2 * len(texts) <= sum(kept) <= allowance
    assert all(
        size >= min(length, allowance // len(texts) - 1)
        for size, length in zip(kept, lengths, strict=True)
    )


def test_a_shared_file_holds_a_long_command_whole(machine):
    command = f"echo {PROSE[:19_000]} the-end"
    session = ClaudeSession(machine.home).prompt("Run it.").shell(command, "ok").save()
    machine.scan()
    machine.run("share", session.id, "--out", "shared.html")
    page = (machine.home / "shared.html").read_text("utf-8")
    assert command in re.sub("<[^>]*>", "", page) and "characters cut" not in page
