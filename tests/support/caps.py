"""The caps under which input past a limit is tried."""

import resource

import harness

IS_SANITIZED = b"__asan_init" in harness.MEMLENS.read_bytes()


def cap():
    """A preexec_fn that allows a minute of processor time and 1 GiB of address space."""
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
    if not IS_SANITIZED:  # ASan reserves terabytes
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
