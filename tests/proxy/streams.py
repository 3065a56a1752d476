"""A scripted reply in each format: whole, and as the events of a stream."""

import json
import secrets

import rules

OUTPUT_TOKENS = 20


def encode(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def _call_id(prefix):
    """Random, as providers' are: only such an id tells which conversation a call is from."""
    return f"{prefix}_{secrets.token_hex(12)}"


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _block_events(index, block):
    if block["type"] == "thinking":
        empty = {"thinking": "", "signature": ""}
        deltas = [{"type": f"{name}_delta", name: block[name]} for name in empty]
    elif block["type"] == "text":
        empty = {"text": ""}
        deltas = [{"type": "text_delta", "text": half} for half in _halves(block["text"])]
    else:
        empty = {"input": {}}
        halves = _halves(json.dumps(block["input"]))
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in halves]
    yield {"type": "content_block_start", "index": index, "content_block": block | empty}
    yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
    yield {"type": "content_block_stop", "index": index}


def anthropic(request, reply, bill, n):
    content = []
    if (request.get("thinking") or {}).get("type") in ("enabled", "adaptive"):
        content.append({"type": "thinking", "thinking": "Hm.", "signature": rules.sign(request)})
    content += [{"type": "text", "text": reply.text}] * bool(reply.text)
    content += [
        {"type": "tool_use", "id": _call_id("toolu"), "name": name, "input": given}
        for name, given in reply.calls
    ]
    usage = {
        "input_tokens": bill.prompt - bill.cached - bill.written,
        "cache_read_input_tokens": bill.cached,
        "cache_creation_input_tokens": bill.written,
        "output_tokens": 1,
    }
    start = {"id": f"msg_{n}", "type": "message", "role": "assistant", "model": request["model"]}
    start |= {"content": [], "stop_reason": None, "stop_sequence": None, "usage": usage}
    stop = {"stop_reason": "tool_use" if reply.calls else "end_turn", "stop_sequence": None}
    output = {"output_tokens": OUTPUT_TOKENS}
    return start | stop | {"content": content, "usage": usage | output}, [
        {"type": "message_start", "message": start},
        *(event for index, block in enumerate(content) for event in _block_events(index, block)),
        {"type": "message_delta", "delta": stop, "usage": output},
        {"type": "message_stop"},
    ]


def chat(request, reply, bill, n):
    calls = [
        {
            "id": _call_id("call"),
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(given)},
        }
        for name, given in reply.calls
    ]
    message = {"role": "assistant", "content": reply.text or None}
    stop = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    usage = {
        "prompt_tokens": bill.prompt,
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": bill.prompt + OUTPUT_TOKENS,
        "prompt_tokens_details": {"cached_tokens": bill.cached},
    }
    base = {"id": f"chatcmpl-{n}", "created": 0, "model": request["model"]}
    chunk = base | {"object": "chat.completion.chunk"}
    deltas = [message, *({"tool_calls": [{"index": at, **c}]} for at, c in enumerate(calls))]
    counted = (request.get("stream_options") or {}).get("include_usage", False)
    choice = stop | {"message": message | ({"tool_calls": calls} if calls else {})}
    return base | {"object": "chat.completion", "choices": [choice], "usage": usage}, [
        *(chunk | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas),
        chunk | {"choices": [stop | {"delta": {}}]},
        *[chunk | {"choices": [], "usage": usage}] * counted,
        "[DONE]",
    ]


def _items(reply, n):
    text = [{"type": "output_text", "text": reply.text, "annotations": []}]
    made = [("msg", {"type": "message", "role": "assistant", "content": text})] * bool(reply.text)
    for name, given in reply.calls:
        namespace, _, name = name.rpartition(".")
        call = {"call_id": _call_id("call"), "name": name} | (
            {"namespace": namespace} if namespace else {}
        )
        if isinstance(given, str):
            made.append(("ctc", {"type": "custom_tool_call", "input": given, **call}))
        else:
            made.append(("fc", {"type": "function_call", "arguments": json.dumps(given), **call}))
    for at, (prefix, item) in enumerate(made):
        hidden = {"summary": [], "encrypted_content": "gAAAA" * 20}
        yield {"type": "reasoning", "id": f"rs_{n}x{at}", **hidden}
        yield {"id": f"{prefix}_{n}x{at}", "status": "completed", **item}


_STARTED = {"id": "resp_0", "object": "response", "created_at": 0, "status": "in_progress"}


def responses(request, reply, bill, n):
    usage = {
        "input_tokens": bill.prompt,
        "input_tokens_details": {"cached_tokens": bill.cached},
        "output_tokens": OUTPUT_TOKENS,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": bill.prompt + OUTPUT_TOKENS,
    }
    start = _STARTED | {"id": f"resp_{n}", "model": request["model"], "output": [], "error": None}
    whole = start | {"status": "completed", "output": list(_items(reply, n)), "usage": usage}
    events = [{"type": "response.created", "response": start | {"usage": None}}]
    for index, item in enumerate(whole["output"]):
        place = {"output_index": index, "item": item}
        events.append({"type": "response.output_item.added", **place})
        if item["type"] == "message":
            part = {"item_id": item["id"], "output_index": index, "content_index": 0}
            events.append({"type": "response.output_text.delta", "delta": reply.text, **part})
        events.append({"type": "response.output_item.done", **place})
    events.append({"type": "response.completed", "response": whole})
    return whole, [event | {"sequence_number": at} for at, event in enumerate(events)]


def failure(format, reason):
    if format == "anthropic":
        return [{"type": "error", "error": {"type": "invalid_request_error", "message": reason}}]
    error = {"code": "context_length_exceeded", "message": reason}
    return [
        {"type": "response.created", "response": _STARTED | {"output": []}},
        {"type": "response.failed", "response": _STARTED | {"status": "failed", "error": error}},
    ]


def gemini(request, reply, bill, n):
    calls = [
        {"functionCall": {"id": secrets.token_hex(8), "name": name, "args": given}}
        for name, given in reply.calls
    ]
    if calls:
        calls[0]["thoughtSignature"] = rules.seal(calls[0]["functionCall"])
    thought = {"text": "**Planning** Hm.", "thought": True}
    texts = [{"text": half} for half in _halves(reply.text) if half]
    usage = {
        "promptTokenCount": bill.prompt,
        "cachedContentTokenCount": bill.cached,
        "candidatesTokenCount": OUTPUT_TOKENS - 5,
        "thoughtsTokenCount": 5,
        "totalTokenCount": bill.prompt + OUTPUT_TOKENS,
    }

    def chunk(parts, is_last=False):
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0}
        candidate |= {"finishReason": "STOP"} if is_last else {}
        # Only the last chunk's count is whole.
        counted = usage if is_last else {"promptTokenCount": bill.prompt - bill.cached}
        return {"candidates": [candidate], "usageMetadata": counted, "responseId": f"r{n}"}

    whole = [thought, *[{"text": reply.text}] * bool(reply.text), *calls]
    *first, last = [[thought], *([text] for text in texts), *[calls] * bool(calls)]
    return chunk(whole, True), [*map(chunk, first), chunk(last, True)]


FORMATS = {"anthropic": anthropic, "chat": chat, "responses": responses, "gemini": gemini}
