"""Spans as OTLP's requests, in JSON or in protobuf. A file of traces is a series of them."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterable, Iterator
from typing import Any

from headway.compat.otlp_attributes import Json, attributes
from headway.core.errors import missing_extra
from headway.core.text import as_stored, to_json
from headway.core.version import VERSION
from headway.models.keys import find_variable
from headway.store.runs import RunRow

# Small enough for a proxy's usual limit of 1 MB. A span that is larger still goes, alone.
_MOST_BYTES, _MOST_SPANS = 900_000, 512


def resource_of(row: RunRow) -> Json:
    facts = {
        "service.name": find_variable("OTEL_SERVICE_NAME") or "headway",
        "headway.run.id": row.id,
        "headway.run.name": row.config.name,
        "headway.task": row.config.task,
        **{f"headway.tag.{key}": value for key, value in row.config.tags.items()},
    }
    return {"attributes": attributes(facts)}


def batches(spans: Iterable[Json]) -> Iterator[list[Json]]:
    batch: list[Json] = []
    size = 0
    for span in spans:
        own_size = len(to_json(span).encode())
        if batch and (size + own_size > _MOST_BYTES or len(batch) == _MOST_SPANS):
            yield batch
            batch, size = [], 0
        batch.append(span)
        size += own_size
    if batch:
        yield batch


def as_request(resource: Json, spans: list[Json]) -> Json:
    scope = {"name": "headway", "version": VERSION}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": scope, "spans": spans}]}]}


def as_protobuf(resource: Json, spans: list[Json]) -> bytes:
    """Such messages, one after another, parse as one."""
    message = protobuf_classes().ExportTraceServiceRequest()
    from google.protobuf.json_format import ParseDict

    ParseDict(as_stored(as_request(resource, [_with_base64_ids(span) for span in spans])), message)
    return bytes(message.SerializeToString())


def protobuf_classes() -> Any:
    try:
        from opentelemetry.proto.collector.trace.v1 import trace_service_pb2
    except ImportError:
        raise missing_extra("otel", "OTLP in protobuf") from None
    return trace_service_pb2


def _with_base64_ids(span: Json) -> Json:
    """OTLP writes ids in hex, where protobuf's own JSON has base64."""
    names = [name for name in ("traceId", "spanId", "parentSpanId") if name in span]
    return span | {name: b64encode(bytes.fromhex(span[name])).decode() for name in names}
