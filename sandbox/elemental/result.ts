// What the agent writes into the plan Secret after a run.
import { gunzipSync, gzipSync } from "node:zlib";
import { type Secret, secretText } from "../../provider/clients/kubernetes/objects";

export interface Result {
  checksum: string;
  succeeded: boolean;
  /** The agent has just started, and has forgotten what it had applied. */
  afterStart: boolean;
  /** What each instruction that ran printed, by name. */
  printed: Record<string, string>;
}

const base64 = (value: string | Buffer): string => Buffer.from(value).toString("base64");

/** The agent merges into the last success's output, so the steps of earlier plans stay. A silent step is `null`. */
function mergeOutput(secret: Secret, printed: Result["printed"]): Buffer {
  const packed = Buffer.from(secret.data?.["applied-output"] ?? "", "base64");
  const output = (packed.length > 0 ? JSON.parse(gunzipSync(packed).toString()) : {}) as Record<string, string | null>;
  for (const [name, text] of Object.entries(printed)) output[name] = text ? base64(text) : null;
  return gzipSync(JSON.stringify(output, Object.keys(output).sort()));
}

/** A time as in `Mon Jan  2 15:04:05 UTC 2006`. */
function unixDate(date: Date): string {
  return date
    .toUTCString()
    .replace(/^(\w+), (\d+) (\w+) (\d+) (\S+) GMT$/, "$1 $3 $2 $5 UTC $4")
    .replace(/ 0(\d) /, "  $1 ");
}

/** A failure leaves `applied-checksum` as it was, unless the agent has just started. */
export function withResult(secret: Secret, { checksum, succeeded, afterStart, printed }: Result): Secret {
  const output = mergeOutput(secret, printed);
  const next = (key: string): string => String(Number(secretText(secret, key) ?? 0) + 1);
  const values: Record<string, string | Buffer> = {
    "last-apply-time": unixDate(new Date()),
    "applied-periodic-output": gzipSync("{}"),
    "probe-statuses": "{}",
    ...(succeeded
      ? {
          "applied-checksum": checksum,
          "applied-output": output,
          "success-count": next("success-count"),
          "failed-checksum": "",
          "failed-output": "",
          "failure-count": "0",
        }
      : {
          ...(afterStart && { "applied-checksum": "" }),
          "success-count": "0",
          "failed-checksum": checksum,
          "failed-output": output,
          "failure-count": next("failure-count"),
        }),
  };
  const data = Object.entries(values).map(([key, value]) => [key, base64(value)] as const);
  return { ...secret, data: { ...secret.data, ...Object.fromEntries(data) } };
}
