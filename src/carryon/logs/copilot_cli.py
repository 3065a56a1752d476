"""GitHub Copilot CLI: JSONL events, each with a dotted type and its `data`."""

from carryon.core.usage import Usage
from carryon.logs import content
from carryon.logs.history import History, Mark
from carryon.logs.node import Node
from carryon.logs.rows import Log
from carryon.logs.run import Message, Run

_EVENTS = ("session.start", "user.message", "assistant.message")
_ANSWERS = "task_complete"  # this call is how an unattended run gives its last reply
_INTERRUPTED = "[Request interrupted by user]"


def matches(rows: list[Node]) -> bool:
    return any(row.data.get("type") in _EVENTS and row.holds("data", dict) for row in rows)


def read(log: Log) -> Run:
    session = _Session()
    for row in log.rows:
        data = row.child("data")
        if row.text("type") == "session.binary_asset":
            session.assets[data.text("assetId")] = data
        elif not (row.text("agentId") or data.text("parentToolCallId")):  # else a sub-agent's
            session.take(row.text("type"), data, row.time("timestamp"))
    return session.history.run("copilot-cli", session.model, session.folder)


class _Session:
    def __init__(self) -> None:
        self.history = History("anthropic")
        self.model = self.folder = ""
        self.assets: dict[str, Node] = {}  # an image is logged once, and then named by its hash
        self._usages: dict[str, list[Usage]] = {}  # by the provider's id; it precedes its reply
        self._typed: list[Message] = []
        self._answers: set[str] = set()  # call ids
        self._own_commands: dict[str, str] = {}  # that the user ran, by call id
        self._compacting_from: Mark | None = None  # the agent works on while it is summarised

    def take(self, kind: str, data: Node, time: float | None) -> None:
        match kind:
            case "session.start":
                self.folder = data.child("context").text("cwd")
                self.model = data.text("selectedModel")
            case "user.message":
                self.history.add(content.user(self._said(data)), time=time)
            case "session.usage_record":
                self._usages[data.child("usage").text("apiCallId")] = _usage(data.child("usage"))
            case "assistant.message":
                self._reply(data, time)
            case "tool.user_requested":
                self._own_commands[data.text("toolCallId")] = data.child("arguments").text(
                    "command"
                )
            case "tool.execution_complete" if data.text("toolCallId") not in self._answers:
                self.history.add(content.user([self._result(data)]), time=time)
            case "system.notification":
                self.history.add(content.user(content.injected(data.text("content"))))
            case "skill.invoked":
                self.history.add(content.user(_skill(data)))
            case "abort" if data.text("reason").startswith("user"):
                self.history.add(content.user(_INTERRUPTED))
            case "session.compaction_start":
                self._compacting_from = self.history.mark()
            case "session.compaction_complete" if data.flag("success"):
                summary = data.text("summaryContent")
                # The client repeats the user's messages before its summary.
                opening = [content.user(self._typed.copy()), content.user(summary)]
                self.history.compact(summary, opening, self._compacting_from)
            case "session.context_cleared":
                self.history.compact(data.text("initialMessage"))

    def _said(self, data: Node) -> list[Message]:
        text = data.need("content", str)
        if data.text("source") not in ("", "user") or data.flag("isAutopilotContinuation"):
            return [content.text_block(content.injected(text))]
        self._typed.append(content.text_block(text))
        attached = data.children("attachments")
        paths = [each.text("path") or each.text("filePath") for each in attached]
        blocks = [content.text_block(text), *self._images(attached)]
        if listed := "".join(f"* {path}\n" for path in paths if path):
            blocks.append(content.text_block(f"<tagged_files>\n{listed}</tagged_files>"))
        return blocks

    def _reply(self, data: Node, time: float | None) -> None:
        blocks = [content.text_block(data.text("content"))]
        if thinking := data.text("reasoningText"):
            blocks.insert(0, content.thinking_block(thinking, data.text("reasoningOpaque")))
        for call in data.children("toolRequests"):
            call_id, name = call.need("toolCallId", str), call.need("name", str)
            arguments = content.arguments(call, "arguments")
            if name == _ANSWERS and isinstance(arguments.get("summary"), str):
                blocks.append(content.text_block(arguments["summary"]))
                self._answers.add(call_id)
            else:
                blocks.append(content.call_block(call_id, name, arguments))
        self.model = data.text("model") or self.model
        usage = self._usages.get(data.text("apiCallId"), [])
        continues = data.count("chunkIndex") > 0
        self.history.reply(content.assistant(blocks), usage, time, continues=continues)

    def _result(self, data: Node) -> Message:
        call_id, result = data.need("toolCallId", str), data.child("result")
        text = result.text("content") or data.child("error").text("message")
        if call_id in self._own_commands:
            ran = f"The user ran `{self._own_commands[call_id]}`\n{text}"
            return content.text_block(content.injected(ran))
        images = self._images(result.children("binaryResultsForLlm"))
        output = [content.text_block(text), *images] if text and images else images or text
        return content.result_block(call_id, output, failed=not data.flag("success"))

    def _images(self, references: list[Node]) -> list[Message]:
        assets = [self.assets.get(each.text("assetId"), each) for each in references]
        return [
            content.image_block(asset.text("mimeType"), asset.text("data"))
            for asset in assets
            if asset.text("mimeType").startswith("image/") and asset.text("data")
        ]


def _skill(data: Node) -> str:
    folder = data.text("path").rpartition("/")[0]
    text = f"Base directory for this skill: {folder}\n\n{data.text('content')}"
    return f'<skill-context name="{data.text("name")}">\n{text}\n</skill-context>'


def _usage(counts: Node) -> list[Usage]:
    usage = Usage(
        prompt=counts.count("inputTokens"),
        cached=counts.count("cacheReadTokens"),
        written=counts.count("cacheWriteTokens"),
        output=counts.count("outputTokens"),
        reasoning=counts.count("reasoningTokens"),
    )
    return content.plausible(usage)
