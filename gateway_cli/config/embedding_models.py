"""Gets an embedding model, and names it in the settings.

Nothing else in threadline downloads anything.
"""

import shutil
from collections.abc import Callable
from pathlib import Path

from gateway_cli.config import settings_file
from threadline.config import settings
from threadline.config.data_dir import DataDir
from threadline.errors import ThreadlineError
from threadline.store import embeddings
from threadline.text import one_line

_KEY = "semantic_model"


def fetched(data: DataDir, typed: str, on_download: Callable[[str], None]) -> str:
    """The value for the settings, once the model is here and loads."""
    typed = typed or settings.load(data.settings).semantic_model or embeddings.DEFAULT_MODEL
    path = Path(typed).expanduser()
    name = (
        str(path.resolve())
        if path.is_dir() or path.is_absolute() or typed.startswith(".")
        else typed
    )
    folder = embeddings.folder_of(data, name)
    if not Path(name).is_absolute() and not folder.exists():
        data.create()
        _download(name, folder, on_download)
    embeddings.Model(folder).vectors(["Does it work?"])
    return name


def choose(data: DataDir, name: str) -> None:
    with settings_file.editing(data) as document:
        if name:
            document[_KEY] = name
        elif _KEY in document:
            del document[_KEY]


def _download(name: str, folder: Path, on_download: Callable[[str], None]) -> None:
    try:
        from huggingface_hub import hf_hub_download, model_info
    except ImportError:
        raise embeddings.missing_extra("huggingface_hub") from None
    on_download(name)
    draft = folder.with_name(f"{folder.name}.new")
    try:
        present = {file.rfilename for file in model_info(name).siblings or []}
        if not (weights := [file for file in embeddings.WEIGHTS if file in present]):
            raise ValueError("it has no ONNX weights")
        for file in (embeddings.TOKENIZER, weights[0], *({embeddings.POOLING} & present)):
            hf_hub_download(name, file, local_dir=draft)
        draft.rename(folder)
    except Exception as fault:  # The library raises its HTTP client's errors too.
        fix = "Check the name and the network, or give --model a folder that holds the model."
        raise ThreadlineError(
            "download_failed", f"{name} could not be fetched: {one_line(str(fault), 300)}", fix
        ) from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
