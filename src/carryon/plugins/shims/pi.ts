// pi asks for the messages before each call, and is given the view.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isSpare, start } from "./child.ts";
import { tools } from "./installed.ts";
import { NO_ANSWER, resolved } from "./link.ts";

type Turn = { role: string; content: string | unknown[] };

/** Anthropic's turns must alternate, and pi leaves a checkpoint or a notice as one of its own. */
function alternating(turns: Turn[]) {
  const blocks = ({ content }: Turn) =>
    typeof content === "string" ? [{ type: "text", text: content }] : content;
  const joined: Turn[] = [];
  for (const turn of turns) {
    const last = joined.at(-1);
    if (last?.role === "user" && turn.role === "user") {
      last.content = [...blocks(last), ...blocks(turn)];
    } else joined.push({ ...turn });
  }
  return joined;
}

export default function carryon(pi: ExtensionAPI) {
  if (isSpare(process.cwd())) return;
  let hook: ReturnType<typeof start> | undefined;

  const say = (context: ExtensionContext, line: string) =>
    context.hasUI ? context.ui.notify(line, "info") : console.error(line);
  const ask = (context: ExtensionContext, question: object, history?: unknown[]) =>
    hook?.ask({ ...question, session: context.sessionManager.getSessionId() }, history);

  pi.on("session_start", (_, context) => {
    hook = start("pi", context.cwd, {
      say: (line) => say(context, line),
      status: (line) => context.ui.setStatus("carryon", line),
    });
  });
  pi.on("session_shutdown", () => hook?.close());

  pi.on("context", async ({ messages }, context) => {
    const { id: model, contextWindow: window } = context.model ?? {};
    const answer = await ask(context, { event: "call", model, window }, messages);
    return answer?.view ? { messages: resolved(answer.view, messages) } : undefined;
  });

  pi.on("before_provider_request", ({ payload }, context) => {
    if (context.model?.api !== "anthropic-messages") return undefined;
    const request = payload as { messages: Turn[] };
    return { ...request, messages: alternating(request.messages) };
  });

  pi.on("message_end", async ({ message }, context) => {
    if (message.role !== "assistant") return;
    const texts = message.content.map((part) => (part.type === "text" ? part.text : ""));
    const text = message.stopReason === "stop" ? texts.join("") : "";
    await ask(context, { event: "reply", usage: message.usage, text });
  });

  for (const { name, description, inputSchema } of tools) {
    pi.registerTool({
      name: `carryon_${name}`,
      label: `CarryOn ${name}`,
      description,
      parameters: inputSchema,
      async execute(_, given) {
        const answer = await hook?.ask({ event: "tool", name, arguments: given });
        if (!answer?.content || answer.isError) throw new Error(answer?.text ?? NO_ANSWER);
        return { content: answer.content, details: undefined };
      },
    });
  }

  pi.registerCommand("carryon", {
    description: "See and steer CarryOn",
    async handler(text, context) {
      say(context, (await ask(context, { event: "command", text }))?.text ?? NO_ANSWER);
    },
  });
}
