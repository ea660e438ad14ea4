"""The JSON Schema of `report.json`. `python -m reports.schema > docs/report.schema.json` publishes it."""

import sys

import msgspec

from pipeline.result import Result


def json_schema() -> bytes:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(Result)}
    # A default serves to read older results. A report always holds every field.
    for definition in schema["$defs"].values():
        definition["required"] = list(definition["properties"])
        for field in definition["properties"].values():
            field.pop("default", None)
    return msgspec.json.format(msgspec.json.encode(schema), indent=2) + b"\n"


if __name__ == "__main__":
    sys.stdout.buffer.write(json_schema())
