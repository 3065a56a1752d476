"""A scripted model behind a local server, which refuses what `rules` refuses.

The frameworks reach it through their real provider classes, so tests see what a provider would.
"""

import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import rules

_ids = itertools.count(1)


def _anthropic(request, move, thinks, prompt):
    n = next(_ids)
    thought = {"type": "thinking", "thinking": "Let me see.", "signature": rules.sign(request)}
    said = (
        {"type": "text", "text": move}
        if isinstance(move, str)
        else {"type": "tool_use", "id": f"toolu_{n}", "name": move[0], "input": move[1]}
    )
    message = {
        "id": f"msg_{n}", "type": "message", "role": "assistant", "model": request["model"],
        "content": [thought] * thinks + [said],
        "stop_reason": "end_turn" if isinstance(move, str) else "tool_use",
        "usage": {"input_tokens": prompt, "output_tokens": 9},
    }  # fmt: skip
    events = [{"type": "message_start", "message": message | {"content": [], "stop_reason": None}}]
    for index, block in enumerate(message["content"]):
        texts = [key for key in ("text", "thinking", "signature") if key in block]
        deltas = [{"type": f"{key}_delta", key: block[key]} for key in texts]
        empty = block | dict.fromkeys(texts, "")
        if "input" in block:
            empty["input"] = {}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        events += [
            {"type": "content_block_start", "index": index, "content_block": empty},
            *({"type": "content_block_delta", "index": index, "delta": d} for d in deltas),
            {"type": "content_block_stop", "index": index},
        ]
    stop = {"stop_reason": message["stop_reason"]}
    events += [{"type": "message_delta", "delta": stop, "usage": message["usage"]}]
    return message, [*events, {"type": "message_stop"}]


def _responses(request, move, thinks, prompt):
    n = next(_ids)
    if isinstance(move, str):
        content = [{"type": "output_text", "text": move, "annotations": []}]
        said = {"type": "message", "id": f"msg_{n}", "role": "assistant", "content": content}
    else:
        said = {"type": "function_call", "id": f"fc_{n}", "call_id": f"call_{n}", "name": move[0]}
        said["arguments"] = json.dumps(move[1])
    reasoning = {"type": "reasoning", "id": f"rs_{n}", "summary": [], "encrypted_content": "sealed"}
    response = {
        "id": f"resp_{n}", "object": "response", "created_at": 1, "model": request["model"],
        "status": "completed", "output": [reasoning, said | {"status": "completed"}],
        "parallel_tool_calls": True, "tool_choice": "auto", "tools": [],
    }  # fmt: skip
    return response, [{"type": "response.completed", "sequence_number": 0, "response": response}]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        format, reply = (
            ("responses", _responses) if "input" in request else ("anthropic", _anthropic)
        )
        server.requests.append(request)
        try:
            rules.check(format, request)
            is_aside = "RULED OUT:" in json.dumps(rules.messages_of(request)[-1])
            move = server.brief if is_aside else server.moves.pop(0)
            move = move(request) if callable(move) else move
        except Exception as error:
            failure = {"type": "invalid_request_error", "message": repr(error)}
            return self._send(400, "application/json", json.dumps({"error": failure}))
        whole, events = reply(request, move, server.thinks, server.prompt_tokens)
        if not request.get("stream"):
            return self._send(200, "application/json", json.dumps(whole))
        stream = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        return self._send(200, "text/event-stream", stream)

    def _send(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class ModelServer(HTTPServer):
    """A move is a final text, a tool's name and arguments, or a function from a request to one."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def reset(self):
        self.moves, self.requests = [], []
        self.thinks = True
        self.brief = "DECIDED: The serials matter most (#2)"
        self.prompt_tokens = 0  # what it reports; none leaves CarryOn's estimates alone

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
