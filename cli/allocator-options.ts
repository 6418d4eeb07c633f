// What `allocate` and `repair` share.
import { type Command, InvalidArgumentError, Option } from "commander";
import type { Connection } from "../provider/clients/kubernetes/connection";
import {
  IS_NO_MCS_RANGE,
  OPENSHIFT_DEFAULTS,
  parseMcsRange,
  parseUidRange,
  type SettingsText,
  IS_NO_UID_RANGE,
} from "../provider/resources/namespace-security/cli";
import { withClusterOptions } from "./options";

export interface AllocatorOptions extends Connection, Partial<SettingsText> {
  mode?: "direct";
}

/** An option's parser that returns the text as it is if `parse` accepts it, and otherwise fails with `hint`. */
export function parserAccepting(parse: (text: string) => unknown, hint: string): (text: string) => string {
  return (text) => {
    if (!parse(text)) throw new InvalidArgumentError(hint);
    return text;
  };
}

export function withAllocatorOptions(command: Command): Command {
  const fallback = (key: keyof SettingsText): string => `(default: the ledger's, then ${OPENSHIFT_DEFAULTS[key]})`;
  const count = parserAccepting((text) => /^[1-9]\d*$/.test(text), "Use a whole number, 1 or more.");
  command
    .option(
      "--uid-range <range>",
      `the IDs to hand out ${fallback("uidRange")}`,
      parserAccepting(parseUidRange, `It ${IS_NO_UID_RANGE}`),
    )
    .option(
      "--mcs-range <range>",
      `the labels to hand out ${fallback("mcsRange")}`,
      parserAccepting(parseMcsRange, `It ${IS_NO_MCS_RANGE}`),
    )
    .option("--mcs-labels-per-project <n>", `labels per block ${fallback("mcsLabelsPerProject")}`, (text) =>
      Number(count(text)),
    )
    .addOption(new Option("--mode <mode>", "write the ledger although its CRD is someone else's").choices(["direct"]));
  return withClusterOptions(command);
}

/** Aborted by the first Ctrl-C or SIGTERM, so that a loop can finish its pass. The second ends the process. */
export function createStopSignal(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => controller.abort());
  return controller.signal;
}
