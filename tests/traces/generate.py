"""Records the files beside it, by running one small agent under each real instrumentation library.

    python generate.py genai|genai_events|indexed|openinference|langfuse|langsmith

It needs openai, opentelemetry-sdk, opentelemetry-exporter-otlp-proto-http and the library that each function imports.
The model and every collector are one loopback server. Langfuse's server is not run: its export is built from the spans
that its SDK sends, with the SDK's own API types. LangSmith's is the runs that its SDK sends, as its own `Run` type.
"""

import base64
import contextlib
import gzip
import json
import os
import sys
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import openai

TOOLS = [
    {
        "type": "function",
        "function": {"name": "get_order", "parameters": {"type": "object", "properties": {"id": {"type": "string"}}}},
    }
]
SYSTEM = {"role": "system", "content": "You are a shop's assistant."}
CHATS = [
    [{"role": "user", "content": "Where is order A1? I am ann@example.com."}],
    [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi!"}, {"role": "user", "content": "Can I return it?"}],
    [{"role": "user", "content": "Crash"}],
    [{"role": "user", "content": "Ramble"}],
]  # fmt: skip
received = []


class Server(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        if not self.path.endswith("/chat/completions"):
            received.append((self.path, body))
            return self.answer(200, b"")
        last = json.loads(body)["messages"][-1]
        message, reason = {"role": "assistant", "content": "We guarantee a refund."}, "stop"
        if last["content"] == "Crash":
            return self.answer(500, b'{"error": {"message": "the model is down"}}')
        if last["content"] == "Ramble":
            message["content"], reason = "Well, it all began", "length"
        elif last["role"] == "tool":
            message["content"] = "Order A1 has shipped."
        elif "A1" in last["content"]:
            call = {"id": "c1", "type": "function", "function": {"name": "get_order", "arguments": '{"id": "A1"}'}}
            message, reason = {"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls"
        reply = {"id": "r1", "object": "chat.completion", "created": 1, "model": "shop-1"}
        reply["choices"] = [{"index": 0, "message": message, "finish_reason": reason}]
        reply["usage"] = {"prompt_tokens": 11, "completion_tokens": 5, "total_tokens": 16}
        return self.answer(200, json.dumps(reply).encode())

    do_PATCH = do_POST

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Server)
threading.Thread(target=server.serve_forever, daemon=True).start()
URL = f"http://127.0.0.1:{server.server_port}"


def run_agent(traced, wrap=lambda client: client):
    """`traced(kind)` decorates a function so that it is a span."""
    client = wrap(openai.OpenAI(base_url=URL, api_key="none", max_retries=0))

    @traced("tool")
    def get_order(id):
        return {"status": "shipped", "phone": "+1 415 555 0132"}

    @traced("retriever")
    def search(query):
        return [{"page_content": "Returns take 30 days.", "metadata": {"id": "returns"}}]

    @traced("chain")
    def agent(chat):
        if "return" in chat[-1]["content"]:
            search(chat[-1]["content"])
        messages = [SYSTEM, *chat]
        while True:
            reply = client.chat.completions.create(model="shop", messages=messages, tools=TOOLS).choices[0].message
            if not reply.tool_calls:
                return reply.content
            messages = [*messages, reply.model_dump(exclude_none=True)]
            for call in reply.tool_calls:
                result = get_order(**json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})

    for chat in CHATS:
        with contextlib.suppress(openai.APIError):
            agent(chat)


def otel(instrumentor, traced=None):
    from opentelemetry import _logs, trace
    from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk._logs import LoggerProvider
    from opentelemetry.sdk._logs.export import SimpleLogRecordProcessor
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor

    spans, logs = TracerProvider(), LoggerProvider()
    spans.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(f"{URL}/v1/traces")))
    logs.add_log_record_processor(SimpleLogRecordProcessor(OTLPLogExporter(f"{URL}/v1/logs")))
    trace.set_tracer_provider(spans)
    _logs.set_logger_provider(logs)
    instrumentor.instrument()
    tracer = trace.get_tracer("shop")
    run_agent(traced(tracer) if traced else lambda kind: tracer.start_as_current_span(kind))
    return list(otlp_json())


def otlp_json():
    """As the collector's file exporter writes it: protobuf's JSON, with numbers for enums and ids in hexadecimal."""
    from google.protobuf.json_format import MessageToDict
    from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    def with_hex_ids(fields):
        ids = fields.keys() & {"traceId", "spanId", "parentSpanId"}
        if fields.get("key") == "exception.stacktrace":  # it holds this machine's paths
            fields["value"] = {"stringValue": "Traceback"}
        return fields | {key: base64.b64decode(fields[key]).hex() for key in ids}

    for path, body in received:
        kind = ExportLogsServiceRequest if path.endswith("logs") else ExportTraceServiceRequest
        fields = MessageToDict(kind.FromString(body), use_integers_for_enums=True)
        yield json.loads(json.dumps(fields), object_hook=with_hex_ids)


def genai():
    os.environ["OTEL_SEMCONV_STABILITY_OPT_IN"] = "gen_ai_latest_experimental"
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "span_only"
    return genai_without_content()


def genai_events():
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "true"
    return genai_without_content()


def genai_without_content():
    from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor

    return otel(OpenAIInstrumentor())


def indexed():
    from opentelemetry.instrumentation.openai import OpenAIInstrumentor  # OpenLLMetry 0.47

    return otel(OpenAIInstrumentor())


def openinference():
    from openinference.instrumentation import OITracer, TraceConfig, get_retriever_attributes
    from openinference.instrumentation.openai import OpenAIInstrumentor

    def traced(tracer):
        tracer = OITracer(tracer, TraceConfig())

        def retriever(function):
            def search(query):
                with tracer.start_as_current_span("search", openinference_span_kind="retriever") as span:
                    span.set_input(query)
                    found = [
                        {"id": each["metadata"]["id"], "content": each["page_content"]} for each in function(query)
                    ]
                    span.set_attributes(get_retriever_attributes(documents=found))

            return search

        return {"tool": tracer.tool, "chain": tracer.agent, "retriever": retriever}.get

    return otel(OpenAIInstrumentor(), traced)


def langfuse():
    os.environ.update(LANGFUSE_PUBLIC_KEY="pk", LANGFUSE_SECRET_KEY="sk", LANGFUSE_HOST=URL, LANGFUSE_BASE_URL=URL)
    from langfuse import get_client, observe
    from langfuse.api import ObservationV2

    run_agent(lambda kind: observe(as_type=kind))
    get_client().flush()
    rows = []
    for span in (
        span for sent in otlp_json() for scope in sent["resourceSpans"][0]["scopeSpans"] for span in scope["spans"]
    ):
        given = {
            each["key"].removeprefix("langfuse.observation."): next(iter(each["value"].values()))
            for each in span["attributes"]
        }
        start, end = (
            datetime.fromtimestamp(int(span[key]) / 1e9, UTC) for key in ("startTimeUnixNano", "endTimeUnixNano")
        )
        row = ObservationV2(
            id=span["spanId"],
            trace_id=span["traceId"],
            parent_observation_id=span.get("parentSpanId"),
            project_id="p",
            type=given["type"].upper(),
            name=span["name"],
            start_time=start,
            end_time=end,
            input=given.get("input"),
            output=given.get("output"),
            model=given.get("model.name"),
            level=given.get("level", "ERROR" if span.get("status", {}).get("code") == 2 else "DEFAULT"),
            status_message=given.get("status_message"),
        )
        rows.append(json.loads(row.json()))
    return rows  # fmt: skip


def langsmith():
    from langsmith import Client, traceable, tracing_context
    from langsmith.schemas import Run
    from langsmith.wrappers import wrap_openai

    client = Client(api_url=URL, api_key="none", auto_batch_tracing=False, info={}, omit_traced_runtime_info=True)
    with tracing_context(enabled=True, client=client):
        run_agent(lambda kind: traceable(run_type=kind, client=client), wrap_openai)
    runs = {}
    for _, body in received:
        sent = json.loads(body)
        runs.setdefault(sent["id"], {}).update({key: value for key, value in sent.items() if value is not None})
    for run in runs.values():
        if "error" in run:  # the rest is a traceback with this machine's paths
            run["error"] = run["error"].splitlines()[0]
    return [json.loads(Run(**run).model_dump_json()) for run in runs.values()]


if __name__ == "__main__":
    lines = globals()[sys.argv[1]]()
    Path(__file__).with_name(f"{sys.argv[1]}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
