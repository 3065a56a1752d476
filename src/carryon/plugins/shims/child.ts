// `carryon hook` as a child process, for the agents whose plugins have Node's modules.

import { spawn } from "node:child_process";
import type { Socket } from "node:net";
import { command } from "./installed.ts";
import { type Host, link } from "./link.ts";

/** Whether the proxy does the folding, or a second copy: the user and the project may each have one. */
export function isSpare(folder: string) {
  const shared = globalThis as Record<string, unknown>;
  const key = `The CarryOn plugin for ${folder}`;
  shared[key] ??= import.meta.url;
  return Boolean(process.env.CARRYON_PROXIED) || shared[key] !== import.meta.url;
}

export function start(agent: string, cwd: string, screen: Pick<Host, "say" | "status">) {
  const [program, ...words] = command;
  // Detached, since Ctrl+C is for the agent. The hook ends when its input does.
  const child = spawn(program, [...words, agent], {
    cwd,
    stdio: ["pipe", "pipe", "ignore"],
    detached: true,
    windowsHide: true,
  });
  const hook = link({
    ...screen,
    send: (line) => child.stdin.write(line),
    after(milliseconds, then) {
      const timer = setTimeout(then, milliseconds);
      return () => clearTimeout(timer);
    },
  });
  const stopped = () => hook.end("has stopped");
  child.on("error", () => hook.end("can't be started")).on("exit", stopped);
  child.stdin.on("error", () => {}); // the exit tells of it
  child.stdout.setEncoding("utf8").on("data", hook.receive);
  for (const handle of [child, child.stdout as Socket]) handle.unref?.();

  function close() {
    child.off("exit", stopped).stdin.end();
  }
  return { ask: hook.ask, close };
}
