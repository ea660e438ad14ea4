"""The manual's capture recipe, run as it is printed, with the official SDKs against a stand-in on loopback."""

import gzip
import json
import stat
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import anthropic
import pytest

from tests.docs.pages import ROOT, blocks
from tests.pipeline.formats.reading import BODY, QUESTION, RESPONSE, stored

KEY = "dummy-key-that-is-never-logged"
MESSAGE = RESPONSE | {"type": "message", "role": "assistant", "content": []}
COMPLETION = {
    "id": "chatcmpl-a1",
    "choices": [],
    "usage": {"prompt_tokens": 1400, "prompt_tokens_details": {"cached_tokens": 1280}},
}
MODEL_RESPONSE = {
    "id": "resp_1",
    "output": [],
    "usage": {"input_tokens": 1500, "input_tokens_details": {"cached_tokens": 1024}},
}
ANSWERS = {
    "/v1/messages": (MESSAGE, [{"type": "message_start", "message": MESSAGE}, {"type": "message_stop"}]),
    "/v1/chat/completions": (COMPLETION, [COMPLETION]),
    "/v1/responses": (MODEL_RESPONSE, [{"type": "response.completed", "response": MODEL_RESPONSE}]),
    "/v1/messages/count_tokens": ({"input_tokens": 5}, []),
}


class StandIn(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        whole, events = ANSWERS[self.path]
        text, refused = json.dumps(whole), request["model"] == "refused"
        if request.get("stream"):
            text = "".join(f"event: {event.get('type', 'message')}\ndata: {json.dumps(event)}\n\n" for event in events)
            text += "data: [DONE]\n\n" if "chat" in self.path else ""
        self.send_response(400 if refused else 200)
        self.send_header("Content-Type", "text/event-stream" if request.get("stream") else "application/json")
        self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        self.wfile.write(gzip.compress(b"{}" if refused else text.encode()))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def clients(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.chdir(tmp_path)
        for name, value in {
            "ANTHROPIC_BASE_URL": address,
            "OPENAI_BASE_URL": f"{address}/v1",
            "ANTHROPIC_API_KEY": KEY,
            "OPENAI_API_KEY": KEY,
            "no_proxy": "127.0.0.1",
        }.items():
            monkeypatch.setenv(name, value)
        recipe = {}
        exec("\n".join(blocks(ROOT / "docs/getting-logs.md", "python")), recipe)
        with recipe["claude"] as claude, recipe["gpt"] as gpt:
            yield claude, gpt
        server.shutdown()


@pytest.mark.filterwarnings("ignore:The model:DeprecationWarning")
def test_every_api_streamed_or_not(clients, tmp_path):
    claude, gpt = clients
    assert claude.messages.create(**BODY).id == "msg_01"
    with claude.messages.stream(**BODY) as stream:
        assert stream.get_final_message().usage.input_tokens == 40
    claude.messages.count_tokens(model=BODY["model"], messages=[QUESTION])
    with pytest.raises(anthropic.BadRequestError):
        claude.messages.create(**BODY | {"model": "refused"})
    assert gpt.chat.completions.create(model="gpt-4.1", messages=[QUESTION]).id == "chatcmpl-a1"
    assert len(list(gpt.chat.completions.create(model="gpt-4.1", messages=[QUESTION], stream=True))) == 1
    assert gpt.responses.create(model="gpt-4.1", input="Hello").id == "resp_1"
    assert len(list(gpt.responses.create(model="gpt-4.1", input="Hello", stream=True))) == 1

    log = Path("calls.jsonl")
    assert (len(log.read_text().splitlines()), KEY in log.read_text(), stat.S_IMODE(log.stat().st_mode)) == (
        7,
        False,
        0o600,
    )
    found = stored(tmp_path, log.resolve())
    assert found.select("api", "failed", "input_tokens", "read_tokens").rows() == [
        *[("anthropic", False, 9740, 9000)] * 2,
        ("anthropic", True, None, None),
        *[("openai_chat", False, 1400, 1280)] * 2,
        *[("openai_responses", False, 1500, 1024)] * 2,
    ]
    assert set(found.select("agent", "fidelity").rows()) == {("support", "exact")}
