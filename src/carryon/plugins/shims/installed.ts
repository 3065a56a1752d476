// `carryon install` writes this file anew, with the values for its machine.

export type Tool = { name: string; description: string; inputSchema: Record<string, unknown> };

export const command: [string, ...string[]] = ["carryon", "hook"];
export const tools: Tool[] = [];
