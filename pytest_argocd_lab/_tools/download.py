"""One file over HTTP."""

import hashlib
from pathlib import Path

import requests

from .._util.progress import Progress
from .cache import Unavailable, require_online


def download(url: str, target: Path, phase: str, progress: Progress) -> str:
    """Return the file's SHA-256."""
    require_online()
    digest = hashlib.sha256()
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with requests.get(url, stream=True, timeout=(10, 60)) as answer, target.open("wb") as file:
            if not answer.ok:
                raise Unavailable(f"{url} answers {answer.status_code}")
            total = int(answer.headers.get("Content-Length", 0))
            for chunk in answer.iter_content(1 << 20):
                file.write(chunk)
                digest.update(chunk)
                progress(phase, file.tell(), total)
    except requests.RequestException as error:
        raise Unavailable(f"{url} cannot be fetched ({type(error).__name__})") from None
    return digest.hexdigest()
