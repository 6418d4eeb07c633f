import { FleetError } from "../common/errors";
import type { Finding, Log } from "./definition";
import { isUnknownValue, ifKnown } from "./unknown";

/** Several things are wrong, and each is shown as a line of its own. */
export class Refused extends FleetError {
  constructor(readonly reasons: string[]) {
    super(reasons.join("\n"));
  }
}

/** Gathers what one rule yields, up to the first value that it reads and that is not known. */
export function collect(rule: () => Iterable<Finding>, into: Finding[]): void {
  ifKnown(() => {
    for (const finding of rule()) into.push(finding);
  });
}

export async function collectLive(
  rule: () => AsyncIterable<Finding> | Iterable<Finding>,
  into: Finding[],
): Promise<void> {
  try {
    for await (const finding of rule()) into.push(finding);
  } catch (error) {
    if (!isUnknownValue(error)) throw error;
  }
}

/** Logs the warnings and notes, and throws the refusals, all at once. */
export function conclude(findings: readonly Finding[], log: Log): void {
  for (const { severity, message } of findings) {
    if (severity === "warning") log.warn(message);
    if (severity === "note") log.info(message);
  }
  const refusals = findings.filter(({ severity }) => severity === "refusal").map(({ message }) => message);
  if (refusals.length > 0) throw new Refused([...new Set(refusals)]);
}
