"""A sentence-embedding model in ONNX form, and the file of vectors that the worker
makes with it.
"""

import json
import re
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from threadline.errors import ThreadlineError
from threadline.store.database import meta
from threadline.store.layout import Layout

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
# The first that a model has is used.
WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
TOKENIZER, POOLING = "tokenizer.json", "1_Pooling/config.json"
EMBEDDED = "kind IN ('user', 'assistant', 'compaction') AND origin != 'injected'"
SCALE = 127
_LONGEST_TOKENS = 256
_MOSTLY_UNKNOWN = 0.3

SCHEMA = """
CREATE TABLE IF NOT EXISTS state (
    identity TEXT NOT NULL,                 -- the archive and the model; the vectors fit no other
    last_event INTEGER NOT NULL,
    removals INTEGER NOT NULL               -- tells a reader that holds the vectors to load them \
anew
);
CREATE TABLE IF NOT EXISTS vectors (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    event INTEGER NOT NULL,
    session INTEGER NOT NULL,
    start INTEGER NOT NULL,                 -- of the passage, in the event's masked text
    vector BLOB NOT NULL                    -- signed bytes
);
"""


def folder_of(data: Layout, model: str) -> Path:
    """Where a model's files are. `model` is a folder, or a name on Hugging Face."""
    return (
        Path(model) if Path(model).is_absolute() else data.models / re.sub(r"[^\w.-]+", "--", model)
    )


def identity(db: sqlite3.Connection, model: str) -> str:
    return f"{meta(db, 'archive_id')} {model}"


def missing_extra(package: str) -> ThreadlineError:
    fix = (
        "In threadline's clone, run `pipx install --force '.[semantic]'`, or the same with `uv"
        " tool install`."
    )
    return ThreadlineError("missing_extra", f"Semantic search needs the {package} package.", fix)


class Model:
    """Turns texts into vectors. It reads local files only."""

    def __init__(self, folder: Path) -> None:
        try:
            import onnxruntime
            from tokenizers import Tokenizer, Truncation
        except ImportError as error:
            raise missing_extra(str(error.name)) from None
        fix = (
            "Run `threadline semantic enable --model NAME`."
            f" A model needs {TOKENIZER} and {WEIGHTS[1]}."
        )
        if not (
            weights := next((folder / name for name in WEIGHTS if (folder / name).is_file()), None)
        ):
            # A backup leaves the downloads out.
            if folder.parent.name == "models" and not folder.exists():
                fix = "Run `threadline semantic enable` to download it."
            raise ThreadlineError("bad_model", f"{folder} holds no model.", fix)
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # It works in the background, beside the person's own programs.
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        options.enable_cpu_mem_arena = False
        try:
            self._session = onnxruntime.InferenceSession(
                str(weights), options, providers=["CPUExecutionProvider"]
            )
            tokenizer = Tokenizer.from_file(folder / TOKENIZER)
            tokenizer.truncation = Truncation(max_length=_LONGEST_TOKENS)
            tokenizer.padding = None
            self._tokenizer = tokenizer.compile()
        except Exception as error:  # Both libraries raise the base class.
            raise ThreadlineError(
                "bad_model", f"The model in {folder} cannot be loaded: {error}", fix
            ) from None
        self._takes_first = False
        with suppress(OSError, ValueError, AttributeError):
            self._takes_first = bool(
                json.loads((folder / POOLING).read_bytes()).get("pooling_mode_cls_token")
            )
        self._prefixes = (
            ("passage: ", "query: ") if re.search(r"(?:^|-)e5-", folder.name) else ("", "")
        )

    def vectors(self, texts: Sequence[str], asks: bool = False) -> list[Any]:
        """The vectors of some texts.

        Each is of unit length, or None for a text in a script that the model does not know.
        """
        return [self._vector(self._prefixes[asks] + text) for text in texts]

    def _vector(self, text: str) -> Any:
        """The vector of one text.

        One at a time: on one core a batch is no faster, and its padding changes a quantized model's
        results.
        """
        import numpy

        tokens = self._tokenizer.encode(text)
        unknown = sum(
            token in ("[UNK]", "<unk>") for token in self._tokenizer.decode_tokens(tokens.ids)
        )
        if unknown > _MOSTLY_UNKNOWN * len(tokens.ids):
            return None
        given = {
            "input_ids": tokens.ids,
            "attention_mask": tokens.attention_mask,
            "token_type_ids": tokens.type_ids,
        }
        inputs = {
            one.name: numpy.array([given[one.name]], numpy.int64)
            for one in self._session.get_inputs()
        }
        states = self._session.run(None, inputs)[0][0]
        vector = states
        if states.ndim > 1:
            vector = states[0] if self._takes_first else states.mean(axis=0)
        return vector / (numpy.linalg.norm(vector) or 1)
