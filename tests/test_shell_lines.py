import pytest

from ingest_worker.provider_kit.outcomes import judge
from threadline.model import Action, Outcome, Tool
from threadline.system import shell_commands

PYTEST_FAILED = "E   assert 1 == 2\n=== 1 failed, 3 passed in 0.2s ==="


def outcome(line, output, code):
    return judge(Tool(action=Action.SHELL, exit_code=code, is_error=bool(code)), output, line)


@pytest.mark.parametrize(
    ("line", "is_look"),
    [
        ("cd src && git -C .. log -3 | head; ls", True),
        ("cat > notes.md <<'EOF'\nmake test\nEOF", True),
        ("echo 'a && make'", True),
        ("find . -name '*.py' | xargs -n 5 grep pear", True),
        ("echo start; exit 4", False),
        ("cat x | python y", False),
        ("cat <<EOF | python\nprint(1)\nEOF", False),
        ('echo "$(make version)"', False),
        ("for f in a b; do ./check $f; done", False),
    ],
)
def test_a_line_is_a_look_only_if_each_of_its_commands_is(line, is_look):
    assert shell_commands.is_look(line) == is_look


@pytest.mark.parametrize(
    ("failed", "passed", "resolves"),
    [
        (
            "pytest tests/a.py",
            "cd api && CI=1 timeout 60 uv run python3 -m pytest -q tests/a.py 2>&1 | tail",
            True,
        ),
        ("pytest tests/a.py::test_x -k login", "ruff check && .venv/bin/pytest tests/", True),
        ("go test ./a -run TestX", "env GOFLAGS=-mod=mod go test ./...", True),
        ("npm run test", "bash -lc 'npm test'", True),
        ("gofmt -w a.go && go test ./a", "go test ./a ./b", True),
        ("git commit -m one", "git add . && git commit -m two", True),
        ("pytest ./tests/a.py", "pytest tests -n 4 --tb short", True),
        ("python a.py", "python ./a.py", True),
        ("make", "make -j 4", True),
        ("pytest tests/a.py", "pytest -xq tests", True),
        ("go test ./a", "go test ./a/...", True),
        ("pytest --ignore=slow", "pytest -q --ignore=slow", True),
        ("pytest", "pytest --ignore=tests/a.py", False),
        ("pytest tests", "pytest tests --deselect tests/a.py::test_x", False),
        ("go test ./...", "go test -run=Other ./...", False),
        ("go test ./a", "go test .", False),
        ("cargo test", "cargo test --lib", False),
        ("ruff check", "ruff check --exit-zero", False),
        ("pytest tests/a.py", "pytest 2>&1 tests/b.py", False),
        ("go test ./a ./b", "go test ./a", False),
        ("pytest", "pytest -k other", False),
        ("pytest", "pytest tests/a.py", False),
        ("pytest", "pytest --collect-only", False),
        ("pytest", "pytest || true", False),
        ("make test", "make", False),
        ("npm run lint && npm test", "npm run lint", False),
        ("python - <<EOF\nimport a\nEOF", "python - <<EOF\nimport b\nEOF", False),
    ],
)
def test_a_pass_resolves_the_same_check_or_a_narrower_one(failed, passed, resolves):
    proven = shell_commands.proven_by(passed)
    met = [
        any(shell_commands.covers(one, goal) for one in proven)
        for goal in shell_commands.goals_of(failed, 1)
    ]
    assert all(met) == resolves


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("pytest", PYTEST_FAILED),
        ("python -m unittest", "FAILED (failures=2)"),
        ("go test ./...", "ok  \tpear/a\t0.1s\nFAIL\tpear/b\t0.2s"),
        ("cargo check", "error[E0063]: missing field `kind`"),
        ("npx vitest run", " Tests  2 failed | 7 passed (9)"),
        ("bun test", " 7 pass\n 1 fail"),
        ("tsc --noEmit", "src/a.ts(3,1): error TS2304: Cannot find name 'x'."),
        ("rspec", "12 examples, 1 failure"),
        ("mvn verify", "[ERROR] Tests run: 4, Failures: 0, Errors: 1, Skipped: 0"),
        ("make", "pump.c:3:1: error: expected ';'"),
        ("mise run test", "[test:unit] not ok 3 waters the trees"),
        ("cat x | python y", "Traceback (most recent call last):\nValueError: no"),
        ("cargo run", "thread 'main' panicked at src/main.rs:2:5:"),
        ("cargo nextest run", "  Summary [ 1.2s] 5 tests run: 4 passed, 1 failed, 0 skipped"),
        ("deno test", "FAILED | 1 passed | 1 failed (10ms)"),
        ("flutter test", "00:03 +4 -1: Some tests failed."),
        ("swift test", "\t Executed 5 tests, with 1 failure (0 unexpected)"),
        ("pip install pear", "ERROR: No matching distribution found for pear"),
        ("git push", "fatal: Could not read from remote repository."),
    ],
)
def test_a_failure_is_seen_wherever_the_exit_code_is_hidden(line, output):
    for hiding in (f"cd app && {line} 2>&1 | tail", f"{line}; echo done", f"{line} || true"):
        assert outcome(hiding, output, 0) == "failed"
    assert outcome(line, output, None) == "failed"
    assert outcome(line, output, 0) == "passed"
    for printing in ("cat ci.log | tail", "gh run view 7 --log | tail", "docker logs api; date"):
        assert outcome(printing, output, 0) == "passed"


@pytest.mark.parametrize(
    ("line", "output", "code", "expected"),
    [
        ("cd src && rg pear", "", 1, "passed"),
        ("git diff --no-index a b", "-a\n+b", 1, "passed"),
        ("rg pear gone", "rg: gone: No such file or directory", 2, "failed"),
        ("cd gone && rg pear", "bash: cd: gone: No such file or directory", 1, "failed"),
        ("make && grep pear out", "", 1, "failed"),
        ("sed -i s/a/b/ f && grep b f", 'sed: 1: "f": invalid command code f', 1, "failed"),
        (
            "test -f a && cp a b",
            "cp: cannot create regular file 'b': Read-only file system",
            1,
            "failed",
        ),
        ("git config user.name x", "error: could not lock config file .git/config", 1, "failed"),
        ("rg such a.py; rg pear b.py", "a.py:3: fail('No such file')", 1, "passed"),
        ("find . | xargs grep pear", "", 123, "passed"),
        ("cat log | python -c 'print(input())' | tail", "error: no pears", 0, "passed"),
        ("./serve", "Blocked: the port is in use", 1, "failed"),
        ("./copy", "Operation aborted: the disk is full", 1, "failed"),
        ("sleep 60", "<tool_use_error>Blocked: sleep 60</tool_use_error>", None, "refused"),
        (
            "git switch -c pears && git status -sb",
            "Switched to a new branch 'pears'",
            None,
            "passed",
        ),
        ("gh pr create --fill", "https://example.test/a/b/pull/7", None, "passed"),
        ("gh pr create --fill", "GraphQL: No commits between main and pears", None, "unknown"),
        ("git merge pears", "CONFLICT (content): Merge conflict in a.py", None, "unknown"),
        ("./check", "not ok - pears\nError: 3 test(s) failed", None, "failed"),
        ("pytest && ./deploy", "3 passed in 1s\nUploading", None, "unknown"),
        ("Get-Content a", "Get-Content : Cannot find path 'a'", None, "unknown"),
        ("pytest | grep -c skipped; grep pear log", PYTEST_FAILED, 1, "failed"),
        ("pytest > log; tail log", PYTEST_FAILED, 0, "failed"),
        ('./deploy; echo "exit=$?"', "exit=3", 0, "failed"),
        ("bun test | tail", "error: no database\n 9 pass\n 0 fail", 0, "passed"),
        ("echo start; exit 4", "start", 4, "failed"),
        ("./serve", "", 130, "interrupted"),
        ("./deploy", "Uploading", None, "unknown"),
        (
            "cargo test",
            "    Finished `test` profile [unoptimized] target(s) in 1s",
            None,
            "unknown",
        ),
        ("cargo test", "test result: ok. 3 passed; 0 failed", None, "passed"),
        ("cat a.py", "print(1)", None, "passed"),
        ("cat a.py", "cat: a.py: No such file or directory", None, "failed"),
        ("cat log", "The user doesn't want to proceed with this tool use.", 0, "passed"),
    ],
)
def test_the_outcome_of_a_shell_line(line, output, code, expected):
    assert outcome(line, output, code) == expected


@pytest.mark.parametrize(
    "line",
    [
        "make {1\U000e0100",
        "make " + "$(" * 3000,
        "make " + "<<A " * 900,
        "make\0\ud800",
        "make && " * 900,
        "m" * 10**6,
    ],
    ids=["high code point", "nesting", "here-documents", "no text", "chain", "length"],
)
def test_a_hostile_line_is_still_judged(line):
    assert outcome(line, "make: *** [all] Error 1", None) == "failed"


@pytest.mark.parametrize(
    ("line", "output", "expected"),
    [
        ("make lint 2>&1 | head -40", "a.py: unsorted imports\n" * 40, Outcome.UNKNOWN),
        ("pytest | Select-Object -First 5", "collecting\n" * 5, Outcome.UNKNOWN),
        ("pytest | head -2", "..\n2 passed in 0.1s", Outcome.PASSED),
        ("make lint | head -40", "Checked 3 files.", Outcome.PASSED),
        ("git log --oneline | head -5", "3f2a9c1 Dig\n" * 5, Outcome.PASSED),
    ],
)
def test_a_check_that_head_cut_short_has_not_passed(line, output, expected):
    assert outcome(line, output, 0) == expected
