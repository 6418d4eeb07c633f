// What `allocate` and `repair` share.
import { type Command, InvalidArgumentError, Option } from "commander";
import type { Connection } from "../provider/clients/kubernetes/source";
import {
  MCS_RANGE_FORMAT,
  OPENSHIFT_DEFAULTS,
  parseMcsRange,
  parseUidRange,
  type SettingsText,
  UID_RANGE_FORMAT,
} from "../provider/resources/namespace-security/cli";
import { withClusterOptions } from "./options";

export interface AllocatorOptions extends Connection, Partial<SettingsText> {
  mode?: "direct";
}

/** An option's parser that lets through the text that `parse` understands. */
export function checkedBy(parse: (text: string) => unknown, hint: string): (text: string) => string {
  return (text) => {
    if (!parse(text)) throw new InvalidArgumentError(hint.replace(/^which /, "It "));
    return text;
  };
}

export function withAllocatorOptions(command: Command): Command {
  const fallback = (key: keyof SettingsText): string => `(default: the ledger's, then ${OPENSHIFT_DEFAULTS[key]})`;
  const count = checkedBy((text) => /^[1-9]\d*$/.test(text), "Use a whole number, 1 or more.");
  command
    .option(
      "--uid-range <range>",
      `the IDs to hand out ${fallback("uidRange")}`,
      checkedBy(parseUidRange, UID_RANGE_FORMAT),
    )
    .option(
      "--mcs-range <range>",
      `the labels to hand out ${fallback("mcsRange")}`,
      checkedBy(parseMcsRange, MCS_RANGE_FORMAT),
    )
    .option("--mcs-labels-per-project <n>", `labels per block ${fallback("mcsLabelsPerProject")}`, (text) =>
      Number(count(text)),
    )
    .addOption(new Option("--mode <mode>", "write the ledger although its CRD is someone else's").choices(["direct"]));
  return withClusterOptions(command);
}

/** Aborted by the first Ctrl-C or SIGTERM, so that a loop can finish its pass. The second ends the process. */
export function untilStopped(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => controller.abort());
  return controller.signal;
}
