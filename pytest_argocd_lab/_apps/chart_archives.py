"""The text of charts that come as archives. It says where to look, and decides nothing."""

import io
import posixpath
import tarfile
from collections.abc import Iterator
from contextlib import suppress

from .._util import documents


def files_of(archive: bytes) -> dict[str, str]:
    """Return each file by its path below the chart's folder. Packed subcharts are unpacked."""
    return dict(_members(archive, 0))


def _members(archive: bytes, depth: int) -> Iterator[tuple[str, str]]:
    room = 20 * documents.MAX_BYTES
    with (
        suppress(tarfile.TarError, OSError, EOFError),
        tarfile.open(fileobj=io.BytesIO(archive)) as tar,
    ):
        for member in tar:
            if (room := room - member.size) < 0:
                return
            if not (member.isfile() and (file := tar.extractfile(member))):
                continue
            name = member.name.partition("/")[2]
            if not name.endswith(".tgz"):
                yield name, file.read().decode(errors="replace")
            elif depth < 3:
                folder = posixpath.splitext(name)[0]
                yield from ((f"{folder}/{n}", text) for n, text in _members(file.read(), depth + 1))
