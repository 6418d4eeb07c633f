import { readFileSync } from "node:fs";
import { type INamespace, Root } from "protobufjs";
import type { Any } from "./messages";

/** The definitions that Google's own client is built from. */
export const descriptor = JSON.parse(
  readFileSync(require.resolve("@google-cloud/tpu/build/protos/protos.json"), "utf8"),
) as INamespace;

const text = (id: number): { type: string; id: number } => ({ type: "string", id });
const root = Root.fromJSON(descriptor);

// The error details that the service sends and its definitions leave out.
root.define("google.rpc", {
  ErrorInfo: { fields: { reason: text(1), domain: text(2) } },
  QuotaFailure: {
    fields: { violations: { rule: "repeated", type: "Violation", id: 1 } },
    nested: { Violation: { fields: { subject: text(1), description: text(2) } } },
  },
});

export function encode(typeName: string, message: object): Buffer {
  const type = root.lookupType(typeName);
  return Buffer.from(type.encode(type.fromObject(message)).finish());
}

export function pack(typeName: string, message: object, typeUrlName: string = typeName): Any {
  return { type_url: `type.googleapis.com/${typeUrlName}`, value: encode(typeName, message) };
}
