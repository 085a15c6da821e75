import json

import pytest

from masking.labelled import cases
from threadline.redaction import find_secrets, redact, secrets_around

SECRETS = ("secrets", "secrets_second", "secrets_third")
HARMLESS = ("harmless", "harmless_second", "harmless_third")


def share_wrong(every, is_right):
    wrong = [case.text for case in every if not is_right(case)]
    return len(wrong) / len(every), wrong


def quoted(text, times):
    for _ in range(times):
        text = json.dumps(text, ensure_ascii=False)
    return text


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("name", SECRETS)
def test_at_least_95_percent_of_the_secrets_are_masked_whole(name, seed):
    share, wrong = share_wrong(cases(name, seed), lambda case: case.is_right())
    assert share <= 0.05, wrong


@pytest.mark.parametrize("name", HARMLESS)
def test_at_most_2_percent_of_the_harmless_lines_are_changed(name):
    share, wrong = share_wrong(cases(name), lambda case: case.is_right())
    assert share <= 0.02, wrong


def test_no_kind_of_secret_hides_in_the_average():
    every = cases("secrets")
    assert len(every) >= 200 and len(cases("harmless")) >= 200
    for kind in {case.kind for case in every}:
        share, wrong = share_wrong(
            [case for case in every if case.kind == kind], lambda case: case.is_right()
        )
        assert share <= 0.05, wrong


@pytest.mark.parametrize("times", [1, 2])
def test_quoting_in_json_changes_neither_share(times):
    def is_masked(case):
        shown = redact(quoted(case.text, times))
        return not any(case.text[start:end][-8:] in shown for start, end in case.secrets)

    # These are JSON already.
    secrets = [case for name in SECRETS for case in cases(name) if "\\n" not in case.text]
    share, wrong = share_wrong(secrets, is_masked)
    assert share <= 0.05, wrong
    harmless = [case for name in HARMLESS for case in cases(name)]
    share, wrong = share_wrong(harmless, lambda case: not find_secrets(quoted(case.text, times)))
    assert share <= 0.02, wrong


def test_masking_twice_changes_nothing_more():
    for case in [case for name in SECRETS for case in cases(name)]:
        assert redact(redact(case.text)) == redact(case.text)


def test_a_snippet_masks_what_the_whole_event_does():
    padding = "plain words\n" * 400
    for case in [case for name in SECRETS for case in cases(name)]:
        text = f"{padding}{case.text}\n{padding}"
        for start, end in find_secrets(text):
            for at in (start, end - 1):
                assert (start, end) in secrets_around(text, (at, at + 1), 20_000), case.text


def test_a_snippet_from_deep_in_a_long_value_knows_the_name_above_it():
    text = f"intro\n- name: API_TOKEN\n  value: {'k7Rw2Zp9' * 900}\nend"
    [secret] = find_secrets(text)
    assert secrets_around(text, (6_000, 6_010), 20_000) == [secret]


def test_a_huge_text_is_masked_as_its_parts_are():
    # Two halves of private keys would be taken for one key, with the text between them.
    texts = [case.text for name in SECRETS for case in cases(name) if "-----" not in case.text]
    parts = [f"{text}\n{'plain words ' * 220}\n" for text in texts]
    assert sum(map(len, parts)) > 1_000_000
    assert redact("".join(parts)).splitlines() == "".join(map(redact, parts)).splitlines()
