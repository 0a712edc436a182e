"""Writes the langgraph_* and langserve_* streams with the real servers and a scripted model.

Needs `pip install 'langserve[server]' 'langgraph-cli[inmem]'`. Run it with the output folder.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessageChunk
from langchain_core.output_parsers import JsonOutputParser, StrOutputParser
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.runnables import RunnableLambda, RunnableParallel
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


class Scripted(BaseChatModel):
    @property
    def _llm_type(self):
        return "scripted"

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return generate_from_stream(self._stream(messages))

    def _stream(self, messages, stop=None, run_manager=None, **options):
        asked = messages[-1].content
        if asked == "agent":
            chunks = [
                AIMessageChunk([{"type": "reasoning", "reasoning": "Secret plan.", "index": 0}]),
                AIMessageChunk("", tool_call_chunks=[{"name": "lookup", "args": '{"order"', "id": "c1", "index": 0}]),
                AIMessageChunk("", tool_call_chunks=[{"name": None, "args": ': "A1"}', "id": None, "index": 0}]),
            ]
        else:
            pieces = ['{"text": "Wi', 'thin"', ', "days": 30}'] if asked == "json" else ["Within ", "30 ", "days."]
            chunks = [AIMessageChunk(piece) for piece in pieces]
        reason = {"agent": "tool_calls", "length": "length"}.get(asked, "stop")
        for chunk in [*chunks, AIMessageChunk("", response_metadata={"finish_reason": reason})]:
            yield ChatGenerationChunk(message=chunk)
            if asked == "error":
                raise ValueError("overloaded")


def lookup(order: str) -> str:
    """The days that are left to return an order."""
    return '{"days":30}'


builder = StateGraph(MessagesState)
builder.add_node("model", lambda state: {"messages": [Scripted().invoke(state["messages"])]})
builder.add_node("tools", ToolNode([lookup]))
builder.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
graph = builder.compile()


def from_langserve(out):
    from fastapi import FastAPI
    from fastapi.testclient import TestClient
    from langserve import add_routes

    text = Scripted() | StrOutputParser()
    chains = {
        "text": text,
        "model": Scripted(),
        "json": Scripted() | JsonOutputParser(),
        "rag": RunnableParallel(sources=RunnableLambda(lambda _: ["faq-1"]), answer=text),
        "graph": RunnableLambda(lambda asked: {"messages": [("user", asked)]}) | graph,
    }
    app = FastAPI()
    for name, chain in chains.items():
        add_routes(app, chain.with_types(input_type=str), path=f"/{name}")
    wanted = "text/stream/hi text/stream/error model/stream/agent model/stream/length json/stream/json rag/stream/hi"
    wanted += " graph/stream/agent text/stream_events/hi graph/stream_events/agent text/invoke/hi model/invoke/length"
    with TestClient(app, raise_server_exceptions=False) as client:
        for each in wanted.split():
            route, _, asked = each.rpartition("/")
            reply = client.post(f"/{route}", json={"input": asked})
            (out / f"langserve_{each.replace('/', '_')}.txt").write_bytes(reply.content)


def from_langgraph(out):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folder = Path(tempfile.mkdtemp())
    (folder / "app.py").write_text(Path(__file__).read_text())
    (folder / "langgraph.json").write_text(json.dumps({"dependencies": ["."], "graphs": {"app": "./app.py:graph"}}))
    quiet = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true", "LANGSMITH_TRACING": "false"}
    command = [Path(sys.executable).with_name("langgraph"), "dev", "--no-browser", "--no-reload", "--port", str(port)]
    server = subprocess.Popen(command, cwd=folder, env=os.environ | quiet)
    try:
        while server.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.5)
        wanted = "values/agent updates/agent messages/agent messages-tuple/agent events/agent"
        wanted += " messages-tuple+updates+values/agent messages-tuple/length values/error"
        for each in wanted.split():
            modes, asked = each.split("/")
            body = {"assistant_id": "app", "input": {"messages": [["user", asked]]}, "stream_mode": modes.split("+")}
            reply = httpx.post(f"http://127.0.0.1:{port}/runs/stream", json=body, timeout=60, trust_env=False)
            (out / f"langgraph_{modes.replace('+', '_')}_{asked}.txt").write_bytes(reply.content)
    finally:
        server.terminate()


if __name__ == "__main__":
    from_langserve(Path(sys.argv[1]))
    from_langgraph(Path(sys.argv[1]))
