// The plan Secret is the only line to a host: we write the plan, and its agent writes the result beside it.
import { gunzipSync } from "node:zlib";
import { type Secret, secretText } from "../../../clients/kubernetes/objects";
import { Redactor } from "../../../framework/redactor";
import { OUTPUT_TAIL_BYTES } from "./agent-plans";
import { BOOTSTRAP_TOKEN, sha256 } from "./recipe";

export type PlanType = "reprovision" | "clean";

/** `undelivered`: the Secret holds another plan than ours. `unknown`: the Secret has not been read. */
export type PlanOutcome = "undelivered" | "pending" | "applied" | "failed" | "unknown";

const MAX_OUTPUT_CHARACTERS = 2000;
const SHORTEST_SECRET_VALUE = 6;
const MAX_UNPACKED_BYTES = 64 * 2 ** 20;

const bytesOf = (secret: Secret, key: string): Buffer => Buffer.from(secret.data?.[key] ?? "", "base64");

export function planChecksumOf(secret: Secret): string {
  return sha256(bytesOf(secret, "plan"));
}

/** Read from the Secret, since the inventory's status goes on showing the result of the plan before. */
export function planOutcomeOf(secret: Secret | undefined, checksum: string | undefined): PlanOutcome {
  if (!secret || planChecksumOf(secret) !== checksum) return "undelivered";
  if (secretText(secret, "applied-checksum") === checksum) return "applied";
  return secretText(secret, "failed-checksum") === checksum ? "failed" : "pending";
}

/**
 * An old `applied-checksum` would hide this plan's failure, the agent would merge the old `applied-output` into this
 * plan's, and a retry could turn a reported failure into success.
 */
export function withPlan(secret: Secret, type: PlanType, plan: string): Secret {
  const values = {
    plan,
    "applied-checksum": "",
    "applied-output": "",
    "failed-checksum": "",
    "failed-output": "",
    "failure-count": "0",
    "max-failures": "1",
    // Where this key is in use, it alone decides whether the agent runs a plan.
    ...(secretText(secret, "plan-state") && { "plan-state": "pending" }),
  };
  const data = Object.entries(values).map(([key, value]) => [key, Buffer.from(value).toString("base64")] as const);
  const annotations = { ...secret.metadata.annotations, "baremetal.alauda.io/plan.type": type };
  return {
    ...secret,
    metadata: { ...secret.metadata, annotations },
    data: { ...secret.data, ...Object.fromEntries(data) },
  };
}

/** Removes user data from a text: whole, encoded, line by line, and each line's value, which a script may print alone. */
export function redactUserData(text: string, userData: string): string {
  const redactor = new Redactor();
  const lines = userData.split(/\n|\\n/).map((line) => line.trim());
  const values = lines.flatMap((line) => [line.replace(/^(- |[\w.-]+: )+/, ""), ...line.split("=").slice(1)]);
  const unquoted = values.map((value) => value.trim().replace(/^["']|["']$/g, ""));
  for (const part of [userData, Buffer.from(userData).toString("base64"), ...lines, ...unquoted]) {
    if (part.length >= SHORTEST_SECRET_VALUE) redactor.add(part);
  }
  return redactor.redactOutput(text);
}

/** The host's cut may have split a secret, whose rest would not be recognised. */
function withoutCutLine(output: Buffer): string {
  return output.length < OUTPUT_TAIL_BYTES ? output.toString() : output.toString().replace(/^.{0,8192}/, "…");
}

/** The end of what each instruction of a failed plan printed. It is redacted first, since a cut could split a secret. */
export function readFailureOutput(secret: Secret, redact: (text: string) => string): string {
  try {
    const unpacked = gunzipSync(bytesOf(secret, "failed-output"), { maxOutputLength: MAX_UNPACKED_BYTES });
    const outputs = Object.entries(JSON.parse(unpacked.toString()) as Record<string, string | null>).flatMap(
      ([name, encoded]) => {
        const text = redact(withoutCutLine(Buffer.from(encoded ?? "", "base64")))
          .replace(BOOTSTRAP_TOKEN, "[token]")
          .trim();
        const end = text.length > MAX_OUTPUT_CHARACTERS ? `…${text.slice(-MAX_OUTPUT_CHARACTERS)}` : text;
        return text ? [`[${name}] ${end.replace(/[^\P{Cc}\n\t]/gu, "")}`] : [];
      },
    );
    return outputs.join("\n") || "(nothing)";
  } catch {
    return "(nothing that can be read)";
  }
}

/** The user data in a reprovision plan of ours. */
export function userDataIn(secret: Secret): string {
  const { files = [] } = JSON.parse(bytesOf(secret, "plan").toString()) as {
    files?: { path: string; content: string }[];
  };
  return Buffer.from(files.find(({ path }) => path.endsWith("/user-data"))?.content ?? "", "base64").toString();
}
