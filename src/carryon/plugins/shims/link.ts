// A shim's end of the pipes to `carryon hook`, which runs for as long as the agent does.
// One line of JSON asks, and one answers. Whatever goes wrong, the answer is `undefined`, so that
// the agent does what it would have done without CarryOn.

const PATIENCE = 6_000; // milliseconds; Claude Code gives up on a hook after 10 seconds

export type Content =
  { type: "text"; text: string } | { type: "image"; data: string; mimeType: string };

export type Answer = {
  error?: string;
  say?: string[]; // lines for the user
  status?: string;
  text?: string; // of a command's or a tool's result
  notice?: string; // for the model
  due?: boolean; // whether the history should be folded before the next call
  instruction?: string; // to put to the agent's model, after the request that it last got
  view?: unknown[]; // a number stands for the agent's own message at that place
  content?: Content[]; // a tool's result
  isError?: boolean;
};

export type Host = {
  send(line: string): unknown;
  after(milliseconds: number, then: () => void): () => void; // gives the function that cancels it
  say(line: string): void;
  status(line: string): void;
};

export type Link = ReturnType<typeof link>;

export function link(host: Host) {
  const waiting: ((answer: Answer) => void)[] = []; // the hook answers in order
  let sent: string[] = [];
  let unread = "";
  let overdue = 0;
  let hasEnded = false;
  let hasWarned = false;

  function fail(reason: string) {
    host.status("CarryOn is not working");
    if (!hasWarned)
      host.say(`CarryOn ${reason}. The agent goes on without it: run carryon doctor.`);
    hasWarned = true;
  }

  function end(reason: string) {
    hasEnded = true;
    for (const answer of waiting.splice(0)) answer({ error: reason });
    fail(reason);
  }

  function receive(text: string) {
    const lines = (unread + text).split("\n");
    unread = lines.pop() ?? "";
    try {
      for (const answer of lines.map((line): Answer => JSON.parse(line))) waiting.shift()?.(answer);
    } catch {
      end("gave an answer that can't be read");
    }
  }

  /** A history is sent as the number of messages that the last one shares, and the rest. */
  function lineFor(question: object, history?: readonly unknown[]) {
    if (!history) return `${JSON.stringify(question)}\n`;
    const spelled = history.map((message) => JSON.stringify(message));
    let shared = 0;
    while (shared < spelled.length && spelled[shared] === sent[shared]) shared++;
    sent = spelled;
    return `${JSON.stringify({ ...question, shared, added: history.slice(shared) })}\n`;
  }

  async function ask(question: object, history?: readonly unknown[]) {
    if (hasEnded || overdue) return undefined; // a stuck hook is waited for only once
    const line = lineFor(question, history);
    const { promise, resolve } = Promise.withResolvers<Answer>();
    let isLate = false;
    const cancel = host.after(PATIENCE, () => {
      isLate = true;
      overdue++;
      resolve({ error: "is too slow" });
    });
    waiting.push((answer) => {
      cancel();
      if (isLate) overdue--;
      resolve(answer);
    });
    Promise.try(() => host.send(line)).catch(() => end("has stopped"));
    const answer = await promise;
    if (answer.error) return void fail(answer.error);
    if (answer.say) host.say(answer.say.join("\n")); // as one, or each would replace the last
    if (answer.status) host.status(answer.status);
    return answer;
  }

  return { ask, receive, end };
}

export const NO_ANSWER = "CarryOn is not working: run carryon doctor.";

/** The messages of a view: the agent's own, and those that CarryOn wrote. */
export function resolved<Message>(view: unknown[], own: readonly Message[]) {
  return view.map((item) => (typeof item === "number" ? own[item] : item) as Message);
}
