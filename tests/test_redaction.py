import pytest
from agents import ClaudeSession

from threadline.redaction import MASK, find_secrets, redact, redact_value, secrets_around

# Joined here, so that no scanner takes this file for a leak.
BODY = "Zx81Qw7Er5Ty3Ui9Op0As2Df4Gh6JkLmNb8V"
KEY = "sk-" + "ant-api03-" + BODY
JWT = "ey" + "JhbGciOiJIUzI1NiJ9.ey" + "JzdWIiOiIxMjM0In0." + BODY
PEM_LINES = f"MIIEvQ{BODY}\n{BODY}{BODY}\nAb8="
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))


@pytest.mark.parametrize(
    ("frame", "secret"),
    [
        ("use {} now", KEY),
        ('"log":"start\\n{}"', "sk-" + "proj-" + BODY),
        ("密钥是{}。", "ghp" + "_" + BODY),
        ("{}", "github" + "_pat_" + BODY),
        ("id {}", "AKIA" + "ABCDEFGH23456789"),
        ("{}", "xoxb" + "-1234567890-" + BODY),
        ("?key={}&q=1", "AIza" + BODY),
        ("cookie {};", JWT),
        ("before\n{}\nafter", f"{BEGIN}\n{PEM_LINES}\n{END}"),
        ("postgres://app:{}@db:5432/x", "p@ss:word"),
        ("redis://:{}@cache", "hunter2"),
        ("Authorization: Bearer {}", BODY),
        ("export DB_PASSWORD={}", "swordfish"),
        ("DB_PASS={}", "tiger"),
        ("password = '{}'", "correct horse"),
        ('{{"apiKey": "{}"}}', BODY),
        ('{{\\"client_secret\\": \\"{}\\"}}', BODY),
        ("password: {}", "hunter2"),
        ("aws_secret_access_key = {}", "wJalr/K7MDENG+" + BODY),
        ("GITHUB_TOKEN={}", "0123456789abcdef0123456789abcdef01234567"),
        ("curl -u admin:{} https://example.test", "s3cret"),
        ('db_password            = "{}"', "Hunter2x9"),
        ("DB_PASSWORD_PROD={}", "Hunter2x9"),
        ("API_KEY_2={} make", "Hunter2x9"),
        ("DB_PASSWORD={} && make", "k9&mQ2!zz,Top"),
        ("DB_PASSWORD={};USER=app", "Hunter2x9"),
        ("AWS_SECRET_ACCESS_KEY={}", "/JalrXUtn" + BODY),
        ("postgres://me@example.test:{}@db/x", "Hunter2x"),
        ('const password: string = "{}"', "Hunter2x9"),
        ("OPENAI_KEY={}", BODY),
        ("APP_KEY={}", f"base64:{BODY}="),
        ('JWT_SECRET="{}"', "my super secret 123"),
        ('{{"password": "{}"}}', 'ab\\"cd1234xyz'),
        ('"args": ["--token", "{}"]', "hunter22"),
        ("İstanbul --password {} -v", "hunter22"),
    ],
)
def test_a_secret_is_masked_and_nothing_around_it(frame, secret):
    assert redact(frame.format(secret)) == frame.format(MASK)


@pytest.mark.parametrize(
    "text", [f"{BEGIN}\n{PEM_LINES}", f"1\t{BEGIN}\n2\t{BODY}\n3\t{BODY}", f"{PEM_LINES}\n{END}"]
)
def test_half_a_private_key_is_masked(text):
    assert BODY not in redact(text)


@pytest.mark.parametrize(
    "text",
    [
        "commit 454e02d73d84b3471fd68beaa0ecf3bffce463ee",
        "session 01234567-89ab-4cde-8f01-23456789abcd",
        "sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
        "task-management-dashboard-with-a-long-name and sk-learn-compatible-estimators-list",
        "max_tokens=4096, input_tokens: 12345678",
        "token = request.headers.get('token')",
        "def login(password: str, token: Token) -> None",
        "connect(password=password, secret=self.secret)",
        "PASSWORD=${DB_PASSWORD} API_KEY=<your key> token=$TOKEN",
        "PWD=/work/orchard OLDPWD=/work",
        "--- PASS: TestGrafting (0.00s)",
        "https://example.test:8080/a@b and git@example.test:org/repo.git",
        "if password == other: pass",
        "PASSWORD_FILE=secrets.txt SECRET_ID=orchard-2026 SORT_KEY=created_at"
        " TOKEN=/run/secrets/token",
        "cache_key = 'orchard-trees-2026'",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


def test_a_search_near_any_place_finds_the_secrets_that_a_whole_one_does():
    prose = "plain words\n" * 9
    text = (
        f'{prose}["--token",\n    "{"x9" * 120}"]\n{prose}Authorization:\n Bearer {BODY * 6}\n'
        f"{prose}{KEY}\n{prose}"
    )
    for whole in (text, f"{text}{BEGIN}\n{PEM_LINES * 9}\n{END}"):
        secrets = find_secrets(whole)
        assert len(secrets) == 3 + (END in whole)
        for start, end in secrets:
            assert all(
                (start, end) in secrets_around(whole, (at, at + 1), 20_000)
                for at in range(start, end)
            )


def test_a_json_value_is_masked_by_its_key():
    given = {"user": "app", "nested": [{"password": "swordfish"}], "max_tokens": 5}
    assert redact_value(given) == {"user": "app", "nested": [{"password": MASK}], "max_tokens": 5}


def test_no_way_out_leaks_a_secret_even_where_it_is_cut(machine):
    session = ClaudeSession(machine.home).prompt("pad " * 26 + KEY)
    session.shell(
        f"deploy --key {KEY}", f"{BEGIN}\n{PEM_LINES * 9}\n{END}\nmarker {'pad ' * 34} {KEY}", 1
    )
    session.edit(".env", "A=1", f"A={KEY}").tool(
        "TodoWrite", {"todos": [{"content": KEY}]}, "ok"
    ).save()
    machine.scan()
    outputs = [
        machine.run(*command, *flags).out
        for command in (
            ["list"],
            ["repo", "/work/orchard"],
            ["show", session.id],
            ["export", session.id],
        )
        for flags in ([], ["--json"])
    ]
    outputs += [
        machine.run("search", word, "--json").out
        for word in ("marker", "pad", "deploy", KEY, BODY[5:])
    ]
    assert all(
        MASK in output and BODY[:5] not in output and BODY[-5:] not in output for output in outputs
    )
    assert KEY in machine.run("show", session.id, "--no-redact").out
    assert KEY in machine.run("export", session.id, "--format", "json").out


def test_a_secret_in_a_folders_name_is_masked_in_hits_as_in_lists(machine):
    ClaudeSession(machine.home, f"/work/{KEY}").turn("Log in.").save()
    machine.scan()
    [session], [hit] = machine.sessions().values(), machine.hits("log in")
    assert hit["repo"] == session["repo"] == f"/work/{MASK}"


def test_a_password_argument_is_masked_in_the_calls_text_too(machine):
    session = (
        ClaudeSession(machine.home)
        .prompt("Log in.")
        .tool("login", {"password": "swordfish_prod"}, "ok")
        .save()
    )
    machine.scan()
    assert "swordfish" not in machine.run("show", session.id, "--json").out


def test_a_flag_in_a_list_of_arguments_names_its_secret():
    assert redact_value(["run", "--token", "hunter22x", "--name", "hunter22x"])[2:] == [
        MASK,
        "--name",
        "hunter22x",
    ]
