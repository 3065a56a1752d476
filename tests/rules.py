"""The providers' rules for a request, checked strictly. It shares no code with CarryOn.

`check(format, request)` raises `Refused` where the provider would answer 400. `sign(request)` is
the signature for thinking made in reply to that request. A request may be a bare message list.
"""

import base64
import hashlib
import json

FORMATS = ("anthropic", "chat", "responses", "gemini")
SOME_FORMATS = FORMATS[:3]  # for slow tests of what happens after a message has been read
THINKING = ("thinking", "redacted_thinking")
CACHE_MARKS = ("cache_control", "prompt_cache_breakpoint")
PART_DATA = ("text", "inlineData", "fileData", "functionCall", "functionResponse")
MOST_BREAKPOINTS = 4
MOST_IMAGES = 100
MOST_BYTES = 32_000_000


class Refused(AssertionError):
    pass


def require(condition, reason):
    if not condition:
        raise Refused(reason)


def as_json(value):
    """The value as an SDK would send it."""
    return json.loads(json.dumps(value, default=_dump))


def _dump(value):
    return value.model_dump(mode="json", by_alias=True, exclude_unset=True)


def _whole(request):
    return as_json(request if isinstance(request, dict) else {"messages": request})


def key_of(request):
    return next(key for key in ("input", "contents", "messages") if key in request)


def messages_of(request):
    if isinstance(request, dict):
        return request[key_of(request)]
    return request


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def respelled(value):
    """One spelling for what providers treat alike: cache markers, and string or text block."""
    if isinstance(value, list):
        return [respelled(item) for item in value]
    if not isinstance(value, dict):
        return value
    holds_blocks = "role" in value or value.get("type") == "tool_result"
    return {
        key: respelled(blocks(item) if key == "content" and holds_blocks else item)
        for key, item in value.items()
        if key not in CACHE_MARKS
    }


def _signatures(request):
    """For each message, and for the reply to come, the signature of everything before it."""
    running = hashlib.sha256()
    opening = [blocks(request.get("system")), request.get("tools") or []]
    opening += [request["systemInstruction"]] if "systemInstruction" in request else []
    for part in (opening, *messages_of(request)):
        running.update(json.dumps(respelled(part), sort_keys=True).encode())
        yield running.hexdigest()


def sign(request):
    return list(_signatures(_whole(request)))[-1]


def seal(call):
    """Gemini's thought signature, which is good for its own call alone."""
    named = json.dumps([call["name"], call.get("args") or {}], sort_keys=True)
    return base64.b64encode(hashlib.sha256(named.encode()).hexdigest().encode()).decode()


def _objects(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _objects(item)


def _of_type(message, *types):
    return [block for block in blocks(message.get("content")) if block["type"] in types]


def _loaded(messages):
    names = set()
    for item in _objects(messages):
        if item.get("type") == "tool_reference" and "tool_name" in item:
            names.add(item["tool_name"])
        elif item.get("type") == "tool_addition":
            names.add(item["tool"]["name"])
        elif item.get("type") == "tool_removal":
            names.discard(item["tool"]["name"])
        elif item.get("type") == "tool_search_output":
            names.update(tool["name"] for tool in item["tools"])
    return names


def callable_tools(request):
    """The tools that the model may call in reply: a deferred one only if the history loads it."""
    request = _whole(request)
    tools = [tool.get("function", tool) for tool in request.get("tools") or []]
    offered = {tool.get("name") for tool in tools if not tool.get("defer_loading")}
    return offered | _loaded(messages_of(request))


def _deferred_call(request, name, earlier):
    deferred = {tool["name"] for tool in request.get("tools") or [] if tool.get("defer_loading")}
    require(name not in deferred or name in _loaded(earlier), f"the tool {name} is not loaded")


def _anthropic_order(messages):
    roles = [message["role"] for message in messages]
    signed = [
        (at, n)
        for at, message in enumerate(messages)
        for n, block in enumerate(blocks(message["content"]))
        if block["type"] == "compaction" and block.get("signature")
    ]
    require(signed in ([], [(0, 0)]), "a signed compaction block must come first")
    require(roles[0] == "user" or signed, "the first message must be the user's")
    turns = [role for role in roles if role != "system"]
    require(set(turns) <= {"user", "assistant"}, f"unknown role among {set(turns)}")
    require(all(map(str.__ne__, turns, turns[1:], strict=False)), f"roles must alternate: {roles}")
    for at, role in enumerate(roles):
        if role == "system":
            require(at and roles[at - 1] == "user", "a system message must follow a user message")
            require(roles[at + 1 : at + 2] in ([], ["assistant"]), "a reply must follow it")


def _anthropic_pairs(messages):
    waiting, seen = [], set()
    for at, message in enumerate(messages):
        content = blocks(message["content"])
        require(content or message.get("output_config"), f"message {at} is empty")
        for block in content:
            require(not block["type"].startswith(("input_", "output_", "image_")), block["type"])
            require(block["type"] != "text" or block["text"].strip(), "a text block is empty")
        results = _of_type(message, "tool_result")
        require(content[: len(results)] == results, f"results must come first in message {at}")
        answered = sorted(result["tool_use_id"] for result in results)
        require(answered == sorted(waiting), f"message {at} answers {answered}, not {waiting}")
        waiting = [call["id"] for call in _of_type(message, "tool_use")]
        require(message["role"] == "assistant" or not waiting, "only a reply can make calls")
        require(seen.isdisjoint(waiting), "tool_use ids must be unique")
        seen.update(waiting)
        served = {b["tool_use_id"] for b in content if b["type"].endswith("_tool_result")}
        asked = {call["id"] for call in _of_type(message, "server_tool_use", "mcp_tool_use")}
        paused = at == len(messages) - 1 and served <= asked
        require(served == asked or paused, "a server tool's call and result are replayed whole")
    require(not waiting, f"the calls {waiting} have no result")


def _anthropic_thinking(request, messages):
    for at, (message, signature) in enumerate(zip(messages, _signatures(request), strict=False)):
        for block in _of_type(message, *THINKING):
            require(message["role"] == "assistant", "only a reply can hold thinking")
            require(
                block.get("signature", block.get("data")) == signature,
                f"the thinking in message {at} is bound to a different conversation",
            )
    if (request.get("thinking") or {}).get("type") == "enabled":
        turns = [message for message in messages if message["role"] != "system"]
        while len(turns) > 1 and _of_type(turns[-1], "tool_result"):
            require(_of_type(turns[-2], *THINKING), "thinking was stripped in a tool round")
            del turns[-2:]


def _anthropic(request, messages):
    _anthropic_order(messages)
    _anthropic_pairs(messages)
    _anthropic_thinking(request, messages)
    for at, message in enumerate(messages):
        for call in _of_type(message, "tool_use"):
            _deferred_call(request, call["name"], messages[: at + 1])
    everything = list(_objects(request))
    markers = sum(bool(item.get("cache_control")) for item in everything)
    require(markers <= MOST_BREAKPOINTS, f"{markers} cache breakpoints")
    images = sum(item.get("type") == "image" for item in everything)
    require(images <= MOST_IMAGES, f"{images} images")


def _chat(request, messages):
    waiting = set()
    for at, message in enumerate(messages):
        role = message.get("role")
        require(role in ("system", "developer", "user", "assistant", "tool"), f"role {role}")
        require(message.get("content") is not None or message.get("tool_calls"), "no content")
        allowed = {"text", "refusal"} | ({"image_url", "file"} if role == "user" else set())
        kinds = {block["type"] for block in blocks(message.get("content"))}
        require(kinds <= allowed, f"a {role} message can't hold {kinds - allowed}")
        if role == "tool":
            require(message["tool_call_id"] in waiting, f"message {at} answers no call")
            waiting.remove(message["tool_call_id"])
        else:
            require(not waiting, f"the calls {waiting} need their results directly after them")
            waiting = {call["id"] for call in message.get("tool_calls") or []}
    require(not waiting, f"the calls {waiting} have no result")


def _responses(request, items):
    waiting, seen = set(), set()
    for at, item in enumerate(items):
        kind, following = item.get("type", "message"), items[at + 1 : at + 2]
        if kind == "message":
            own = item["role"] == "assistant"
            allowed = {"output_text", "refusal"} if own else {"input_text", "input_image"}
            kinds = {b["type"] for b in item["content"] if not isinstance(b, str)} - {"input_file"}
            require(kinds <= allowed, f"a {item['role']} message can't hold {kinds - allowed}")
        elif kind == "reasoning":
            made = [
                after
                for after in following
                if after.get("role") == "assistant"
                or after.get("type", "").endswith(("_call", "reasoning"))
            ]
            require(made, f"the reasoning item {at} lacks the item after it")
        elif kind == "compaction":
            require(item.get("encrypted_content"), "a compaction item was emptied")
        elif kind == "compaction_trigger":
            require(not following, "compaction_trigger must be the final item")
        elif kind.endswith("_call") and item.get("call_id"):
            require(item["call_id"] not in seen, "call ids must be unique")
            _deferred_call(request, item.get("name"), items[:at])
            waiting.add(item["call_id"])
            seen.add(item["call_id"])
        elif kind.endswith("_output") and item.get("call_id"):
            require(item["call_id"] in waiting, f"item {at} answers no call")
            waiting.remove(item["call_id"])
        # An item with the id `fc_7` or `msg_7` was made after the reasoning item `rs_7`.
        if (id := item.get("id") or "").startswith(("fc_", "msg_")):
            before = items[at - 1].get("id") if at else None
            require(before == "rs_" + id.partition("_")[2], f"{id} lacks its reasoning item")
    require(not waiting, f"the calls {waiting} have no output")


def _in_parts(content, kind):
    return [part[kind] for part in content["parts"] if part.get(kind) is not None]


def _gemini_turns(contents):
    """A streamed reply may come back as one content for each chunk."""
    turns = []
    for at, content in enumerate(contents):
        require(content.keys() <= {"role", "parts"}, f"unknown names in content {at}")
        require(content.get("role") in ("user", "model"), f"content {at} needs a valid role")
        require(content["parts"], f"content {at} has no parts")
        for part in content["parts"]:
            data = [name for name in PART_DATA if part.get(name) is not None]
            require(len(data) == 1, f"a part of content {at} must hold one kind of data")
            require(not part.keys() & {"type", *CACHE_MARKS}, f"unknown names in content {at}")
        if turns and turns[-1]["role"] == content["role"] == "model":
            turns[-1]["parts"] += content["parts"]
        else:
            turns.append({"role": content["role"], "parts": list(content["parts"])})
    return turns


def _gemini(request, contents):
    turns = _gemini_turns(contents)
    roles = [turn["role"] for turn in turns]
    require(roles == ["user", "model"] * (len(roles) // 2) + ["user"], "roles must alternate")
    waiting, current = [], []
    for at, turn in enumerate(turns):
        results = _in_parts(turn, "functionResponse")
        names = [[each["name"] for each in side] for side in (results, waiting)]
        require(names[0] == names[1], f"turn {at} answers {names[0]}, not {names[1]}")
        for call, result in zip(waiting, results, strict=True):
            require(result.get("id") in (None, call.get("id")), f"turn {at} answers another id")
            require(isinstance(result["response"], dict), "a response must be an object")
        require(not (results and _in_parts(turn, "text")), f"turn {at} mixes results and text")
        waiting = _in_parts(turn, "functionCall")
        require(turn["role"] == "model" or not waiting, "only a reply can make calls")
        if turn["role"] == "user" and not results:
            current = []
        current += [part for part in turn["parts"] if part.get("functionCall")][:1]
    if (request.get("generationConfig") or {}).get("thinkingConfig"):
        for part in current:
            require(part.get("thoughtSignature"), "Function call is missing a thought_signature")
            require(part["thoughtSignature"] == seal(part["functionCall"]), "Corrupted signature")


def check(format, request):
    request = _whole(request)
    require(messages_of(request), "there are no messages")
    require(len(json.dumps(request)) <= MOST_BYTES, "request_too_large")
    rules = {"anthropic": _anthropic, "chat": _chat, "responses": _responses, "gemini": _gemini}
    rules[format](request, messages_of(request))
