// A small stand-in for each agent. It gives an installed shim one history twice, and prints what the
// model would be sent and what the user was told: node host.ts AGENT FOLDER < HISTORY
// A fork of Claude Code's thread answers with the variable BRIEF, and fails without it.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { json } from "node:stream/consumers";
import { pathToFileURL } from "node:url";

const [agent, folder] = process.argv.slice(2);
const shim = await import(pathToFileURL(`${folder}/index.ts`).href);
const history = await json(process.stdin);
const said = [];
const say = (line) => said.push(line);
const handlers = {};
const on = (name, ...rest) => {
  handlers[name] = rest.at(-1);
};
const nothing = () => {};

async function pi() {
  const ui = { notify: say, setStatus: nothing };
  const context = { cwd: ".", hasUI: true, ui, sessionManager: { getSessionId: () => "s" } };
  shim.default({ on, registerTool: nothing, registerCommand: nothing });
  handlers.session_start({}, context);
  return async (messages) => (await handlers.context({ messages }, context))?.messages ?? messages;
}

async function opencode() {
  const client = { tui: { showToast: ({ body }) => say(body.message) } };
  const hooks = await shim.CarryOn({ client, directory: "." });
  return async (messages) => {
    await hooks["experimental.chat.messages.transform"]({}, { messages });
    return messages;
  };
}

async function claude() {
  const $ = {
    clock: { after: () => ({ cancel: nothing }) },
    command: { register: nothing },
    env: { get: (name) => process.env[name], set: nothing },
    model: {
      async fork() {
        if (!process.env.BRIEF) throw new Error("overloaded");
        return { text: process.env.BRIEF };
      },
    },
    process: {
      async open({ argv: [program, ...words] }) {
        const child = spawn(program, words);
        await once(child, "spawn");
        child.stdin.on("error", nothing);
        return { token: { child, output: child.stdout.setEncoding("utf8").iterator() } };
      },
      send: ({ token, text }) => token.child.stdin.write(text),
      async read({ token }) {
        const { done, value } = await token.output.next();
        return done ? { exit: {} } : { stream: "stdout", text: value };
      },
    },
    session: { id: () => "s", root: () => ".", messages: () => history, append: nothing },
    tool: { register: nothing },
    ui: { log: say, status: nothing },
  };
  shim.register(on);
  await handlers["session.start"]($, {}, nothing);
  async function* model() {
    yield "a piece of the reply";
    return { answer: "", toolUses: [0], usage: null };
  }
  await Array.fromAsync(handlers["turn.step"]($, { model: "m" }, model));
  const messages = history.map(({ role }, at) => ({ role, text: "", toolResults: at ? [0] : [] }));
  return async () => {
    const summarise = () => ({ messages: history });
    return (await handlers["session.compact"]($, { trigger: "manual", messages }, summarise))
      .messages;
  };
}

const call = await { pi, opencode, claude }[agent]();
const views = [await call(structuredClone(history)), await call(structuredClone(history))];
process.stdout.write(JSON.stringify({ views, said }), () => process.exit());
