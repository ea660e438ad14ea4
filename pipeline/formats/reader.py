"""Records into calls. Each record is recognised by itself, so a file may mix formats and be split anywhere."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, cast

from pipeline.dialects.body import Body
from pipeline.dialects.decoding import Json
from pipeline.errors import BadRecord
from pipeline.formats import native
from pipeline.formats.base import Format, Item, Rejected
from pipeline.formats.context import Attachment, Context
from pipeline.formats.envelopes import unwrap
from pipeline.formats.record import Record
from pipeline.formats.registry import formats_for

if TYPE_CHECKING:
    from pipeline.settings import Settings

NO_FORMAT = "unknown"
ODD_SHAPE = "a field has a shape that this format never has"
_MOST_WRAPPINGS = 4
_NATIVE = native.NATIVE.name


class Reader:
    def __init__(self, settings: "Settings") -> None:
        self.context = Context(settings)
        self._formats = formats_for(settings)
        self._forced = self._formats[0] if settings.format else None
        self._expects_native = False
        self._native_needs_no_test = self.context.is_plain and not getattr(settings, "formats", None)

    def read(
        self, records: Iterable[tuple[int, Json]], attachment: Attachment | None = None
    ) -> Iterator[tuple[int, str, Item]]:
        """Each record's items, with its place and the name of its format. A bad record gives `Rejected`."""
        self.context.attachment = attachment
        for place, data in records:
            if self._expects_native:
                try:
                    if fields := native.unmistakable(data):
                        yield place, _NATIVE, native.call_of(fields, cast(Body, fields.request))
                        continue
                except BadRecord:
                    pass
            name = NO_FORMAT
            for name, item in self._items(Record(data), 0):
                yield place, name, item
            self._expects_native = name == _NATIVE and self._native_needs_no_test and self.context.fields_used is None

    def _items(self, record: Record, depth: int) -> Iterator[tuple[str, Item]]:
        try:
            log_format = self._format_of(record)
        except BadRecord as error:
            log_format, reason = None, str(error)
        else:
            reason = "the record is in no known format"
        if depth < _MOST_WRAPPINGS and log_format is None and (wrapped := unwrap(record)) is not None:
            for entry in wrapped:
                yield from self._items(entry, depth + 1) if isinstance(entry, Record) else [(NO_FORMAT, entry)]
            return
        if log_format is None and (self._forced is None or reason.startswith(("not valid", "unexpected"))):
            yield NO_FORMAT, Rejected(reason, recognised=False)
            return
        log_format = log_format or self._formats[0]
        try:
            for item in log_format.read(record, self.context):
                assert not isinstance(item, Record)
                yield log_format.name, item
        except BadRecord as error:
            yield log_format.name, Rejected(str(error))
        except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError):
            yield log_format.name, Rejected(ODD_SHAPE)

    def _format_of(self, record: Record) -> Format | None:
        return next((log_format for log_format in self._formats if log_format.matches(record)), None)
