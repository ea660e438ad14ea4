"""Records into calls. Each record is recognised by itself, so a file may mix formats and be split anywhere."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from pipeline.call import Call
from pipeline.dialects.decoding import Json
from pipeline.errors import BadRecord
from pipeline.formats import native
from pipeline.formats.base import UNKNOWN_FORMAT, Format, Item, Rejected
from pipeline.formats.column_names import with_usual_names
from pipeline.formats.context import Attachment, Context
from pipeline.formats.envelopes import unwrap
from pipeline.formats.record import Record
from pipeline.formats.registry import formats_for

if TYPE_CHECKING:
    from pipeline.settings import Settings

NO_FORMAT = "unknown"
ODD_SHAPE = "a field has a shape that this format never has"
_SHAPE_ERRORS = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
_MOST_WRAPPINGS = 4
_MOST_KEY_SETS = 256
_NATIVE = native.NATIVE.name


class Reader:
    def __init__(self, settings: "Settings") -> None:
        self.context = Context(settings)
        self._formats = formats_for(settings)
        self._forced = self._formats[0] if settings.format else None
        self._by_keys: dict[frozenset[str], Format | None] = {}
        self._expects_native = False
        self._native_needs_no_test = self.context.is_plain and not settings.formats

    def read(
        self, records: Iterable[tuple[int, Json]], attachment: Attachment | None = None
    ) -> Iterator[tuple[int, str, Item]]:
        """Each record's items, with its place and the name of its format. A bad record gives `Rejected`."""
        self.context.attachment = attachment
        for place, data in records:
            if self._expects_native:
                try:
                    call = native.unmistakable_call(data)
                except (BadRecord, *_SHAPE_ERRORS):
                    call = None
                if call is not None:
                    yield place, _NATIVE, call
                    continue
            name = NO_FORMAT
            for name, item in self._items(Record(data), 0):
                yield place, name, item
            self._expects_native = name == _NATIVE and self._native_needs_no_test and self.context.fields_used is None

    def _items(self, record: Record, depth: int) -> Iterator[tuple[str, Item]]:
        name = NO_FORMAT
        try:
            record, log_format = self._recognised(record)
            wrapped = unwrap(record) if log_format is None and depth < _MOST_WRAPPINGS else None
            if wrapped is not None:
                for entry in wrapped:
                    yield from self._items(entry, depth + 1) if isinstance(entry, Record) else [(name, entry)]
            elif record.fields and (chosen := log_format or self._forced):
                name = chosen.name
                for item in chosen.read(record, self.context):
                    if log_format is None and type(item) is Call and not (item.body or item.usage):
                        raise BadRecord(f"read as {name}, the record has neither a request body nor usage")
                    yield name, item
            else:
                yield name, UNKNOWN_FORMAT
        except BadRecord as error:
            yield name, Rejected(str(error), recognised=name != NO_FORMAT)
        except _SHAPE_ERRORS:
            yield name, Rejected(ODD_SHAPE, recognised=name != NO_FORMAT)

    def _recognised(self, record: Record) -> tuple[Record, Format | None]:
        """Warehouses and spreadsheets respell the names of columns, after which `request` alone may be left."""
        log_format = self._format_of(record)
        if log_format is None or (log_format is native.NATIVE and "timestamp" not in record.fields):
            respelt = with_usual_names(record)
            found = respelt and self._format_of(respelt)
            if respelt and found and (found is not native.NATIVE or respelt.fields.keys() >= {"timestamp", "request"}):
                return respelt, found
        return record, log_format

    def _format_of(self, record: Record) -> Format | None:
        try:
            keys = frozenset(record.fields)
        except BadRecord:
            return None
        if keys not in self._by_keys:
            if len(self._by_keys) >= _MOST_KEY_SETS:
                self._by_keys.clear()
            self._by_keys[keys] = next((log_format for log_format in self._formats if log_format.matches(keys)), None)
        return self._by_keys[keys]
