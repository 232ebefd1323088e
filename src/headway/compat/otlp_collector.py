"""Post spans to a collector, by OTLP over HTTP."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from urllib.parse import quote, unquote

import orjson
from yarl import URL

from headway.compat.otlp import as_protobuf, as_request, batches, protobuf_classes
from headway.core.control import Control, Listener
from headway.core.errors import HeadwayError, ModelError, UsageError
from headway.core.secrets import REMOVED
from headway.core.text import count, excerpt, to_json
from headway.models.keys import find_variable
from headway.net.client import HttpClient, Response
from headway.net.faults import Fault, asked_delay, worth_retrying
from headway.net.retry import Retrier
from headway.wire.decoding import Json

# The first that is set counts, as in OpenTelemetry's own exporters.
_HEADER_VARIABLES = ("OTEL_EXPORTER_OTLP_TRACES_HEADERS", "OTEL_EXPORTER_OTLP_HEADERS")
_PROTOBUF = "application/x-protobuf"
_SECONDS = 30
_ADVICE = {
    **dict.fromkeys((301, 302, 303, 307, 308), "Redirects are not followed, so give the final address."),
    **dict.fromkeys((401, 403), f"Give its key as NAME=VALUE in {_HEADER_VARIABLES[1]}."),
    **dict.fromkeys((404, 405), "Check the path, which usually ends in /v1/traces."),
    413: "Raise its limit on a request's size, or give --no-content.",
    415: "It may take only one of JSON and protobuf, which --protobuf chooses.",
}


@dataclass(slots=True)
class Delivery:
    accepted: int = 0
    rejected: int = 0
    # The first that the collector gave: why it rejected spans, or a warning.
    remark: str = ""


class Collector:
    def __init__(self, address: str, protobuf: bool) -> None:
        self._url = _traces_url(address)
        self._headers = _headers()
        self._protobuf = protobuf
        # Without the query, which may hold a key.
        self.name = str(self._url.with_query(None))

    async def send(self, resource: Json, spans: Iterable[Json], listener: Listener) -> Delivery:
        headers = self._headers | ({"Content-Type": _PROTOBUF} if self._protobuf else {})
        client = HttpClient(str(self._url.origin().with_query(self._url.query)), headers, _SECONDS)
        retrier, delivery = Retrier(Control(listener)), Delivery()
        try:
            for batch in batches(spans):
                rejected, remark = await retrier.call(
                    partial(self._post, client, self._body(resource, batch))
                )
                rejected = min(max(rejected, 0), len(batch))
                delivery.accepted += len(batch) - rejected
                delivery.rejected += rejected
                delivery.remark = delivery.remark or remark
        except ModelError as error:
            taken = f"only {count(delivery.accepted, 'span')}" if delivery.accepted else "no span"
            raise HeadwayError(f"{str(error).replace(' (--timeout)', '')} It has accepted {taken}.") from None
        finally:
            await client.close()
        return delivery

    def _body(self, resource: Json, spans: list[Json]) -> bytes:
        return (
            as_protobuf(resource, spans) if self._protobuf else to_json(as_request(resource, spans)).encode()
        )

    async def _post(self, client: HttpClient, body: bytes) -> tuple[int, str]:
        """How many spans were rejected, and what the collector said."""
        response = await client.send(self._url.path.lstrip("/"), body)
        status, headers = response.status, response.headers
        is_page = "html" in headers.get("content-type", "") and bool(response.body)
        if 200 <= status < 300:
            if is_page:
                raise ModelError(
                    f"{self.name} answered with a web page, as no collector does. {_ADVICE[404]}"
                )
            rejected, remark = self._partial_success(response)
            return rejected, self._shown(remark)
        said = "" if is_page else self._shown(self._refusal(response))
        problem = f"{self.name} answered {status}" + (f" ({said})." if said else ".")
        if worth_retrying(status, headers):
            raise Fault(problem, "rate_limit" if status == 429 else "passing", asked_delay(headers))
        raise ModelError(f"{problem} {_ADVICE.get(status, '')}".rstrip())

    def _partial_success(self, response: Response) -> tuple[int, str]:
        # Any other body is a collector's own way of saying yes.
        with suppress(Exception):
            if self._is_protobuf(response):
                part = protobuf_classes().ExportTraceServiceResponse.FromString(response.body).partial_success
                return part.rejected_spans, part.error_message
            part = orjson.loads(response.body or b"")["partialSuccess"]
            return int(part.get("rejectedSpans", 0)), str(part.get("errorMessage", ""))
        return 0, ""

    def _refusal(self, response: Response) -> str:
        with suppress(Exception):
            if self._is_protobuf(response):
                # It is a google.rpc.Status, whose message has the same field number as this one's.
                return str(
                    protobuf_classes().ExportTracePartialSuccess.FromString(response.body).error_message
                )
            return str(orjson.loads(response.body or b"")["message"])
        return (response.body or b"").decode(errors="replace")

    def _is_protobuf(self, response: Response) -> bool:
        return self._protobuf and "protobuf" in response.headers.get("content-type", "")

    def _shown(self, said: str) -> str:
        """A server may quote the key that it refuses, whole or without its "Bearer"."""
        values = [*self._headers.values(), *self._url.query.values()]
        secrets = {word for value in values for word in (value, *value.split()[-1:]) if word}
        spellings = {
            one for word in secrets for one in (word, quote(word, safe=""), word.replace("/", "\\/"))
        }
        pattern = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
        return excerpt(re.sub(pattern, REMOVED, said) if pattern else said)


def _traces_url(address: str) -> URL:
    with suppress(ValueError):
        url = URL(address.strip()).with_fragment(None)
        if (
            url.scheme in ("http", "https")
            and url.host
            and url.port
            and not re.search(r"\s", address.strip())
        ):
            url.host.encode("idna")
            if url.user or url.password:
                raise UsageError(f"--collector takes no password. Put it in {_HEADER_VARIABLES[1]}.")
            return url if url.path.strip("/") else url.with_path("/v1/traces").with_query(url.query)
    raise UsageError("--collector must look like http://localhost:4318, with http:// or https:// first.")


def _headers() -> dict[str, str]:
    variable = next((name for name in _HEADER_VARIABLES if find_variable(name)), _HEADER_VARIABLES[1])
    headers = {}
    for place, pair in enumerate(filter(str.strip, (find_variable(variable) or "").split(",")), 1):
        name, equals, value = (unquote(part).strip() for part in pair.partition("="))
        if not (equals and re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) and value.isprintable()):
            # Not echoed, since it may be a key.
            raise UsageError(f"Item {place} of {variable} is no header. Write NAME=VALUE,NAME=VALUE.")
        if name.lower() not in ("content-type", "content-length"):
            headers[name] = value
    return headers
