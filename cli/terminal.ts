const CODES = { bold: [1, 22], dim: [2, 22], red: [31, 39], green: [32, 39], yellow: [33, 39], cyan: [36, 39] };
export type Style = keyof typeof CODES;
export type Paint = (style: Style, text: string) => string;

/** Colours text for a terminal, and leaves it plain for a pipe or under `NO_COLOR`. `FORCE_COLOR` colours a pipe. */
export function painterFor(stream: { isTTY?: boolean }, env: NodeJS.ProcessEnv = process.env): Paint {
  const wanted = env.FORCE_COLOR ? !["0", "false"].includes(env.FORCE_COLOR) : stream.isTTY && env.TERM !== "dumb";
  if (env.NO_COLOR || !wanted) return (_, text) => text;
  return (style, text) => (text === "" ? text : `\x1b[${CODES[style][0]}m${text}\x1b[${CODES[style][1]}m`);
}

const EIGHTHS = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

/** A bar for `value` out of `whole`, exactly `width` characters wide. Anything above 0 shows. */
export function bar(value: number, whole: number, width: number = 10): string {
  const eighths = value > 0 ? Math.max(1, Math.round(Math.min(1, value / whole) * width * 8)) : 0;
  return ("█".repeat(Math.floor(eighths / 8)) + EIGHTHS[eighths % 8]).padEnd(width, "·");
}
