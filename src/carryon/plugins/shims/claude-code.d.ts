// The part of Claude Code's interface for mods that the shim uses. The whole of it is in no
// package: `claude plugin validate` checks an installed plugin against that.

declare function h(element: object, props: object): object;

declare module "claude-code" {
  type Token = { readonly token: unknown };
  type Thread = { agentId?: string };
  type Row = { role: string; text: string; toolResults?: unknown[] };
  type Reply = { answer: string; toolUses: readonly unknown[]; usage: object | null };

  export type EngineInterface = {
    clock: { after(milliseconds: number, then: () => void): { cancel(): void } };
    command: { register(spec: Record<"name" | "description" | "argumentHint", string>): unknown };
    env: {
      get(name: string): Promise<string | undefined>;
      set(name: string, value: string | undefined): Promise<unknown>;
    };
    model: { fork(request: { prompt: string }): Promise<{ text?: string; usage?: object }> };
    process: {
      open(child: { argv: string[]; cwd: string }): Promise<Token>;
      send(piece: Token & { text: string }): Promise<void>;
      read(child: Token): Promise<{ stream: string; text: string } | { exit: object }>;
    };
    session: {
      id(): Promise<string>;
      root(): Promise<string>;
      messages(which: Thread & { as: "api" }): Promise<unknown[] | { deny: string }>;
      append(row: Thread & { message: { type: "user"; content: object[] } }): Promise<unknown>;
    };
    tool: { register(spec: { name: string; description: string; isDeferred: boolean }): unknown };
    ui: {
      log(line: string): void;
      status(line: string): void;
      resolve(e: object): { Box: object };
    };
  };

  // What each event is given, and what it gives.
  type Events = {
    "session.start": [object, object];
    "prompt.submit": [{ text: string; turnId?: string; origin: { kind: string } }, object];
    "classic.PostToolBatch": [{ agent_id?: string; permission_mode?: string }, object];
    "turn.start": [Thread, object];
    "turn.complete": [Thread, object];
    "session.compact": [
      Thread & { trigger: string; instructions?: string; messages: readonly Row[] },
      { messages: readonly Row[] } | { skip: string },
    ];
    "ui.render": [
      { props: { text: string; origin: { kind: string }; isExpanded: boolean } },
      object,
    ];
    "tool.check": [object, { decision: string; rule?: string; hook?: string }];
    "tool.run": [{ tool: string }, { deny: string } | { result: unknown; content?: object[] }];
    "command.run": [{ args: string }, { text: string; isTextDisplayOnly: boolean }];
  };
  type Hook<Given, Gives> = ($: EngineInterface, e: Given, next: (e: Given) => Gives) => Gives;
  type HookOf<Name extends keyof Events> = Hook<Events[Name][0], Promise<Events[Name][1]>>;

  export type Register = (on: {
    (
      name: "turn.step",
      hook: Hook<Thread & { model: string }, AsyncGenerator<unknown, Reply>>,
    ): void;
    <Name extends keyof Events>(name: Name, hook: HookOf<Name>): void;
    <Name extends keyof Events>(name: Name, matcher: object, hook: HookOf<Name>): void;
  }) => void;
}
