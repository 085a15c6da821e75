import pytest

from gateway_cli.viewer.markup import markdown, quoting


@pytest.mark.parametrize(
    "text",
    [
        "see __init__.py and pkg/__main__.py, or __name__",
        "src/*.py and lib/*.py",
        "*.py, *.js and test_*",
        "**/node_modules/** and src/**/*.ts",
        "a*b*c and 2**8 or x**2",
        "f(*args, **kwargs) and count(*) or count(*)",
        "_private_.py",
    ],
)
def test_code_without_backticks_keeps_its_marks(text):
    assert markdown(text) == f"<p>{text}</p>\n"


def test_prose_keeps_its_emphasis():
    assert markdown("**Done.** It is *not* _that_ (**`a`**), **src/**: 是**重要**的") == (
        "<p><strong>Done.</strong> It is <em>not</em> <em>that</em> (<strong><code>a</code>"
        "</strong>), <strong>src/</strong>: 是<strong>重要</strong>的</p>\n"
    )


def test_a_fenced_block_is_a_block_and_its_text_is_text():
    assert markdown("```\n<b>\n```") == "<pre><code>&lt;b&gt;\n</code></pre>\n"
    assert markdown('```"><i>\nx\n```').startswith(
        '<pre><code class="language-&quot;&gt;&lt;i&gt;">'
    )


def test_a_quoting_document_loses_no_character_and_runs_nothing():
    assert quoting(r"*a* ~~b~~ \. &lt; [c](http://d) <i>") == (
        "<p>*a* ~~b~~ \\. &amp;lt; [c](http://d) &lt;i&gt;</p>\n"
    )
