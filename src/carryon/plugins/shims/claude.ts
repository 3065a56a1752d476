// Claude Code keeps its own history, so a fold takes the place of its compaction.

import type { EngineInterface, Register } from "claude-code";
import { command, tools } from "./installed.ts";
import { type Link, link, NO_ANSWER, resolved } from "./link.ts";

const NAME = /^CarryOn:? /; // the client puts the plugin's name before each of its lines
const CHECKPOINT = /^\[CarryOn folded |^<checkpoint id="|<\/checkpoint>$/;
const PEOPLE = ["composer", "bridge", "sdk"]; // the origins of what a person sends
const AT_ONCE = "0.01"; // percent of the window at which the client compacts
const PIECE = 500_000; // characters; a pipe takes 4 MiB at a time

let hook: Link | undefined;
let isPlanning = false;
let briefing: Promise<void> | undefined;
let usersThreshold: string | undefined;
const due = new Set<string | undefined>(); // the sub-agents to fold; the main thread has no id

async function start($: EngineInterface) {
  const opening = $.process.open({ argv: [...command, "claude"], cwd: await $.session.root() });
  const started = link({
    async send(line) {
      const { token } = await opening;
      const pieces = line.match(new RegExp(`[^]{1,${PIECE}}`, "gu")) ?? [];
      await Promise.all(pieces.map((text) => $.process.send({ token, text })));
    },
    after(milliseconds, then) {
      const timer = $.clock.after(milliseconds, then);
      return () => timer.cancel();
    },
    say: (line) => $.ui.log(line.replace(NAME, "")),
    status: (line) => $.ui.status(line.replace(NAME, "")),
  });
  async function listen() {
    const { token } = await opening;
    for (;;) {
      const piece = await $.process.read({ token });
      if ("exit" in piece) return started.end("has stopped");
      if (piece.stream === "stdout" && "text" in piece) started.receive(piece.text);
    }
  }
  listen().catch(() => started.end("can't be started"));
  return started;
}

async function ask($: EngineInterface, question: object, agentId?: string) {
  if (!hook) return undefined;
  const history = await $.session.messages({ as: "api", agentId });
  if (!Array.isArray(history)) return undefined;
  const about = { session: await $.session.id(), helper: agentId };
  const answer = await hook.ask({ ...question, ...about }, history);
  if (answer?.notice) {
    const content = [{ type: "text", text: answer.notice }];
    await $.session.append({ agentId, message: { type: "user", content } });
  }
  if (answer?.due) await setDue($, agentId, true);
  return answer;
}

/** The fork repeats the last request, so it is read from the cache. It can run no tool. */
async function brief($: EngineInterface, prompt: string | undefined) {
  if (!prompt) return;
  const session = await $.session.id();
  const reply = await $.model.fork({ prompt }).catch(() => undefined);
  await hook?.ask({ event: "brief", text: reply?.text, usage: reply?.usage, session });
}

/** A mod can't compact within a turn, but the client looks at this threshold before every call. */
async function setDue($: EngineInterface, agentId: string | undefined, isDue: boolean) {
  if (isDue === due.has(agentId)) return;
  due[isDue ? "add" : "delete"](agentId);
  await $.env.set("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", due.size ? AT_ONCE : usersThreshold);
}

export const register: Register = (on) => {
  on("session.start", async ($, e, next) => {
    if (await $.env.get("CARRYON_PROXIED")) return next(e);
    usersThreshold = await $.env.get("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE");
    hook = await start($);
    for (const tool of tools) await $.tool.register({ ...tool, isDeferred: false });
    const argumentHint = "[view | fold | pin TEXT | rule TEXT | approve FILE]";
    await $.command.register({
      name: "carryon",
      description: "See and steer CarryOn",
      argumentHint,
    });
    return next(e);
  });

  on("prompt.submit", async ($, e, next) => {
    if (!e.turnId) await ask($, { event: "before", prompt: e.text });
    else if (PEOPLE.includes(e.origin.kind)) {
      await hook?.ask({ event: "typed", text: e.text, session: await $.session.id() });
    }
    return next(e);
  });

  on("turn.start", async ($, e, next) => {
    if (e.agentId) await ask($, { event: "before" }, e.agentId);
    return next(e);
  });

  on("classic.PostToolBatch", async ($, e, next) => {
    isPlanning = e.permission_mode === "plan";
    await ask($, { event: "before" }, e.agent_id);
    return next(e);
  });

  on("turn.step", async function* ($, e, next) {
    await setDue($, e.agentId, false);
    const [served, stream] = [ask($, { event: "call", model: e.model }, e.agentId), next(e)];
    const reply = yield* stream;
    const { instruction } = (await served) ?? {};
    if (instruction) briefing = brief($, instruction);
    const about = { session: await $.session.id(), helper: e.agentId };
    const text = reply.toolUses.length ? "" : reply.answer;
    void hook?.ask({ event: "reply", usage: reply.usage, text, ...about });
    return reply;
  });

  on("turn.complete", async ($, e, next) => {
    if (!e.agentId) isPlanning = false;
    await setDue($, e.agentId, false);
    return next(e);
  });

  on("session.compact", async ($, e, next) => {
    if (!hook) return next(e);
    if (e.trigger === "precompute") return { skip: "CarryOn folds when it is time." };
    const isOurs = e.trigger === "auto" && due.size > 0;
    if (isOurs && !due.has(e.agentId)) return { skip: "CarryOn is folding another thread." };
    await setDue($, e.agentId, false);
    if (!isOurs && !e.agentId) {
      // The client would make the user wait for its summary, and a brief takes less.
      await briefing;
      const asked = await hook.ask({ event: "compacting", session: await $.session.id() });
      await brief($, asked?.instruction);
    }
    const rows = e.messages.map(({ role, text, toolResults }) => ({
      isTyped: role === "user" && !toolResults?.length,
      text,
    }));
    const question = { event: "compact", rows, text: e.instructions, isPlanning };
    const answer = await ask($, question, e.agentId);
    if (answer?.view) return { messages: resolved(answer.view, e.messages) };
    return isOurs ? { skip: "CarryOn did not fold." } : next(e);
  });

  // The client would draw a whole checkpoint as if the user had typed it.
  on("ui.render", { component: "UserMessage" }, async ($, e, next) => {
    const { text, origin, isExpanded } = e.props;
    const isHidden = !isExpanded && origin.kind !== "composer" && CHECKPOINT.test(text);
    return isHidden ? h($.ui.resolve(e).Box, {}) : next(e);
  });

  // The names are spelled out, so that the client can skip these hooks for other tools.
  on(
    "tool.check",
    { tool: ["mcp__carryon__recall", "mcp__carryon__remember"] },
    async (_, e, next) => {
      const verdict = await next(e);
      const isByDefault = verdict.decision === "ask" && !verdict.rule && !verdict.hook;
      return hook && isByDefault ? { decision: "allow" } : verdict;
    },
  );

  on(
    "tool.run",
    { tool: ["mcp__carryon__recall", "mcp__carryon__remember"] },
    async (_, e, next) => {
      if (!hook) return next(e);
      const name = e.tool.split("__").at(-1);
      const answer = await hook.ask({ event: "tool", name, arguments: e });
      const text = answer?.text ?? NO_ANSWER;
      return !answer || answer.isError ? { deny: text } : { result: text, content: answer.content };
    },
  );

  on("command.run", { command: "carryon" }, async ($, e) => {
    const answer = await hook?.ask({
      event: "command",
      text: e.args,
      session: await $.session.id(),
    });
    return { text: (answer?.text ?? NO_ANSWER).replace(NAME, ""), isTextDisplayOnly: true };
  });
};
