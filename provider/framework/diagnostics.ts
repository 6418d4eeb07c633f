import { FleetError } from "../common/errors";
import type { Path } from "../common/json";
import { ifKnown } from "./unknown";

export interface Diagnostic {
  severity: "error" | "warning" | "info";
  /** The argument that it is about. Empty if it is about the resource as a whole. */
  path: Path;
  /** Names the field, the value and the way out. The resource's name is put in front of it. */
  message: string;
  /** Of all warnings with one topic, whichever resources they are about, a run shows only the first. */
  topic?: string;
  /** It says what could not be asked. */
  notChecked?: boolean;
  /** Shown in the place of `message` where another resource has had the same. */
  brief?: string;
}

export const error = (path: Path, message: string): Diagnostic => ({ severity: "error", path, message });
export const warning = (path: Path, message: string): Diagnostic => ({ severity: "warning", path, message });
export const info = (path: Path, message: string): Diagnostic => ({ severity: "info", path, message });

/** `subject` follows "Not checked", and `cause` is one or more sentences. */
export function notChecked(path: Path, subject: string, cause: string): Diagnostic {
  const brief = `Not checked ${subject}.`;
  return { ...warning(path, `${brief} ${cause}`), notChecked: true, brief };
}

export const isError = ({ severity }: Diagnostic): boolean => severity === "error";

/** Fails an operation with all of its errors at once, each on a line of its own. */
export class DiagnosticsError extends FleetError {
  constructor(readonly errors: Diagnostic[]) {
    super(errors.map(({ message }) => message).join("\n"));
  }
}

export function throwErrors(diagnostics: readonly Diagnostic[]): void {
  if (diagnostics.some(isError)) throw new DiagnosticsError(diagnostics.filter(isError));
}

/**
 * Runs each check on the same inputs. A check is written as if every value were known: reading one that is not ends
 * that check alone, and keeps what it has yielded. So keep checks small, with one concern each.
 */
export function runChecks<Inputs extends unknown[]>(
  checks: readonly ((...inputs: Inputs) => Iterable<Diagnostic>)[],
  ...inputs: Inputs
): Diagnostic[] {
  const diagnostics: Diagnostic[] = [];
  for (const check of checks) {
    ifKnown(() => {
      for (const diagnostic of check(...inputs)) diagnostics.push(diagnostic);
    });
  }
  return diagnostics;
}

/** Follows `<field> is <value>, `, where that names an object of which `Program.isUnchanged` holds and which is missing. */
export const DELETED_OUTSIDE = "which was deleted outside Pulumi. Run `pulumi up --refresh` to make it again.";
