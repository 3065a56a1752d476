// opencode lets a plugin edit the messages before each call, and is given the view.

import type { Plugin, ToolDefinition } from "@opencode-ai/plugin";
import { isSpare, start } from "./child.ts";
import { type Tool, tools } from "./installed.ts";
import { NO_ANSWER, resolved } from "./link.ts";

const READING_TIME = 15_000; // milliseconds for which a toast stays

export const CarryOn: Plugin = async ({ client, directory }) => {
  if (isSpare(directory)) return {};
  const toast = (message: string) =>
    void client.tui.showToast({ body: { message, variant: "info", duration: READING_TIME } });
  const hook = start("opencode", directory, { say: toast, status: () => {} });
  const helpers = new Set<string>(); // the sessions of sub-agents
  const lastText = new Map<string, string>(); // by session
  const about = (id: string) => (helpers.has(id) ? { helper: id } : { session: id });

  function defined({ name, description, inputSchema }: Tool): ToolDefinition {
    return {
      description,
      args: inputSchema.properties as ToolDefinition["args"],
      async execute(given) {
        const answer = await hook.ask({ event: "tool", name, arguments: given });
        if (!answer?.text || answer.isError) throw new Error(answer?.text ?? NO_ANSWER);
        const images = answer.content?.filter((part) => part.type === "image") ?? [];
        const attachments = images.map(({ mimeType: mime, data }) => ({
          type: "file" as const,
          mime,
          url: `data:${mime};base64,${data}`,
        }));
        return { output: answer.text, attachments };
      },
    };
  }

  return {
    tool: Object.fromEntries(tools.map((tool) => [`carryon_${tool.name}`, defined(tool)])),
    dispose: async () => hook.close(),

    // opencode would have the model give every argument.
    async "tool.definition"({ toolID }, definition) {
      const own = tools.find(({ name }) => toolID === `carryon_${name}`);
      if (own) Object.assign(definition, { jsonSchema: own.inputSchema });
    },

    async config(config) {
      const carryon = { template: "$ARGUMENTS", description: "See and steer CarryOn" };
      config.command = { carryon, ...config.command };
    },

    async "command.execute.before"({ command, sessionID, arguments: text }) {
      if (command !== "carryon") return;
      toast((await hook.ask({ event: "command", text, ...about(sessionID) }))?.text ?? NO_ANSWER);
      throw new Error("CarryOn has answered."); // nothing else keeps a command from the model
    },

    async "experimental.chat.messages.transform"(_, { messages }) {
      const asked = messages.findLast(({ info }) => info.role === "user")?.info;
      if (asked?.role !== "user") return;
      const question = { event: "call", model: asked.model.modelID, ...about(asked.sessionID) };
      const answer = await hook.ask(question, messages);
      if (answer?.view) messages.splice(0, Infinity, ...resolved(answer.view, messages));
    },

    async event({ event }) {
      if (event.type === "session.created" && event.properties.info.parentID) {
        helpers.add(event.properties.info.id);
      }
      if (event.type !== "message.part.updated") return;
      const { part } = event.properties;
      if (part.type === "text" && part.time) lastText.set(part.sessionID, part.text);
      if (part.type !== "step-finish") return;
      const text = part.reason === "stop" ? lastText.get(part.sessionID) : "";
      lastText.delete(part.sessionID);
      await hook.ask({ event: "reply", usage: part.tokens, text, ...about(part.sessionID) });
    },
  };
};
