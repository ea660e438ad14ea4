"""One record as a container yields it, and the limit on its size."""

from typing import NamedTuple

MAX_RECORD_BYTES = 128 << 20


class Unreadable(NamedTuple):
    """Stands where a record could not be cut out of its file."""

    cause: str


TOO_LARGE = Unreadable(f"the record is larger than the limit of {MAX_RECORD_BYTES >> 20} MB")

# Its place in the unpacked content, which no other record of the file shares; its line or row; one JSON value.
Record = tuple[int, int, bytes | Unreadable]
