"""What the node makes of an image's name."""

# Images whose only content is a shell and the usual tools.
_SHELLS = frozenset(
    [
        "almalinux",
        "alpine",
        "amazonlinux",
        "bash",
        "busybox",
        "centos",
        "debian",
        "fedora",
        "rockylinux",
        "ubuntu",
        "ubi",
        "ubi-micro",
        "ubi-minimal",
    ]
)


def repository(image: str) -> str:
    """The name without tag and digest."""
    folder, slash, last = image.partition("@")[0].rpartition("/")
    return folder + slash + last.partition(":")[0]


def is_shell(image: str) -> bool:
    return repository(image).rpartition("/")[2] in _SHELLS


def is_unpullable(image: str) -> bool:
    host, slash, _ = image.partition("/")
    return bool(slash) and host.partition(":")[0].endswith(".invalid")
