"""Unix sockets in a folder whose path may be too long for one."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def short_address(path: Path) -> Iterator[str]:
    """Yield a name for the socket at `path` that fits the limit of about 100 bytes."""
    descriptor = os.open(path.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{descriptor}/{path.name}" if sys.platform == "linux" else str(path)
    finally:
        os.close(descriptor)
