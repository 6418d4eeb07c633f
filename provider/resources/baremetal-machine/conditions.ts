import { z } from "zod";
import { field } from "../../framework/schema/fields";

export const conditionSchema = z.strictObject({
  type: field(z.string(), "What the condition is about."),
  status: field(z.enum(["True", "False", "Unknown"]), "Whether it holds."),
  reason: field(z.string(), "The cause, in one word."),
  message: field(z.string(), "The cause, for people. It may be empty."),
  lastTransitionTime: field(z.string(), "When `status` last changed."),
  observedGeneration: field(z.int().optional(), "The generation that an operator based the condition on."),
});

export type UndatedCondition = Omit<z.output<typeof conditionSchema>, "lastTransitionTime">;

const MAX_MESSAGE = 32_000;

export function condition(type: string, holds: boolean, reason: string, message: string = ""): UndatedCondition {
  return { type, status: holds ? "True" : "False", reason, message: message.slice(0, MAX_MESSAGE) };
}
