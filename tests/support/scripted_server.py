"""An OpenAI-style server on loopback that says what a test tells it to.

It first refuses what the real server of its `owner` refuses; see `server_rules`.
"""

import json
import select
import threading
import time
from dataclasses import dataclass
from email.parser import BytesParser
from email.policy import HTTP
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from tests.support.server_rules import Rules

# Steps of a streamed reply. A text is content, a dict a delta, and a number a pause.
DROP, HANG, END_EARLY = object(), object(), object()


@dataclass
class Reply:
    status: int
    body: object = None
    headers: tuple = ()


@dataclass
class Raw:
    """A whole chunk."""

    chunk: object


class ScriptedServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, model="nvidia/Cosmos-Reason2-2B", owner="vllm", port=0, **rules):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.hung_up = threading.Event()
        self.rules = Rules(model, owner, **rules)
        self.routes = {route: [Reply(200, body)] for route, body in self.rules.routes().items()}
        self.chat(["Fine."])
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def on(self, route, *replies):
        """Each is used once, and the last for ever. One may be a function of the request."""
        self.routes[route] = list(replies)

    def chat(self, *replies):
        self.on("POST /v1/chat/completions", *replies)

    def sent(self, route="POST /v1/chat/completions"):
        return [body for asked, _, body in self.requests if asked == route]

    def close(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        self.hung_up.set()


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def answer(self):
        path, _, query = self.path.partition("?")
        route, body = f"{self.command} {path}", self._body() or dict(parse_qsl(query))
        self.server.requests.append((route, self.headers, body))
        self.prompt_tokens = 0
        if route == "POST /v1/chat/completions":
            rules = self.server.rules
            self.prompt_tokens = rules.prompt_tokens(body)
            if own := rules.own_reply(body, self.prompt_tokens):
                return self._send(Reply(*own))
        replies = self.server.routes.get(route, [Reply(404, {"detail": "Not Found"})])
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        reply = reply(body) if callable(reply) else reply
        if reply is HANG:
            return self._hang()
        return self._send(reply) if isinstance(reply, Reply) else self._stream(reply)

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *arguments): ...

    def _body(self):
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        kind = self.headers.get("content-type", "")
        if "ndjson" in kind:
            return list(map(json.loads, content.splitlines()))
        if "multipart" not in kind:
            return json.loads(content or "null")
        form = BytesParser(policy=HTTP).parsebytes(f"Content-Type: {kind}\n\n".encode() + content)
        fields = {}
        for part in form.iter_parts():
            value = part.get_payload(decode=True)
            name = part.get_param("name", header="content-disposition")
            fields[name] = value if part.get_filename() else value.decode()
        return fields

    def _send(self, reply):
        is_json = not isinstance(reply.body, bytes)
        content = json.dumps(reply.body).encode() if is_json else reply.body
        self.send_response(reply.status)
        self.send_header("content-type", "application/json" if is_json else "text/html")
        for name, value in (*reply.headers, ("content-length", len(content))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def _stream(self, steps):
        self.protocol_version = "HTTP/1.1"
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.send_header("connection", "close")
        self.end_headers()
        self._delta({"role": "assistant", "content": ""})
        for step in steps:
            if step is DROP:
                return None
            if step is HANG:
                return self._hang()
            if step is END_EARLY:
                return self._chunk("")
            if isinstance(step, Raw):
                self._event(step.chunk)
            elif isinstance(step, int | float):
                time.sleep(step)
            else:
                self._delta({"content": step} if isinstance(step, str) else step)
        self._delta({}, "stop")
        usage = {"prompt_tokens": self.prompt_tokens, "completion_tokens": 7}
        self._event({"choices": [], "usage": usage})
        self._chunk("data: [DONE]\n\n")
        return self._chunk("")

    def _hang(self):
        if select.select([self.connection], [], [], 30)[0]:
            self.server.hung_up.set()

    def _delta(self, delta, finish=None):
        self._event({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

    def _event(self, chunk):
        self._chunk(f"data: {json.dumps(chunk)}\n\n")

    def _chunk(self, text):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(text.encode()), text.encode()))
