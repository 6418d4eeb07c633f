import { mapTexts } from "../../common/json";
import { quote } from "../../common/text";
import { type Diagnostic, throwErrors, warning } from "../diagnostics";
import { Redactor } from "../redactor";
import type { Desired, State } from "../resource";
import type { AnyResourceType } from "../resource-type";
import { emptyRowPlan, isEmptyRowPlan, writeRowPlan } from "../row-plan";
import { secretPatterns, secretTexts, startsWith } from "../schema/secrets";
import { Clusters } from "../stores/clusters";
import type { Log } from "../types";
import { parseUrn, titleOf } from "../urn";
import { type Registration, Registrations } from "./program";

/** `data` is for `compute-fleet review` to read, and not for people. */
export type Severity = keyof Log | "data";

/** What one preview or deployment remembers between calls. None of it outlives the process. */
export class Session {
  readonly registrations = new Registrations();
  /** The id of the stack, as its program's first check tells it. A refresh and a destroy run no program. */
  stackId?: string;
  /** The run is a preview, as its program's first check tells it. */
  dryRun?: boolean;
  /** The names of the objects that the run is to write, as far as it has been previewed. */
  readonly changing = new Set<string>();
  private readonly shown = new Set<string>();
  private readonly firstSaidBy = new Map<string, string>();

  constructor(
    readonly types: readonly AnyResourceType[],
    readonly say: (urn: string, severity: Severity, message: string) => void,
    readonly clusters = new Clusters(),
  ) {}

  /** A resource is planned in its check or diff and again in its deployment, and would say everything twice. */
  isFirstMention(key: string): boolean {
    return !this.shown.has(key) && Boolean(this.shown.add(key));
  }

  /** One cause, such as a cluster that is down, may strike every resource. Only the first spells it out. */
  abridge(urn: string, message: string, brief: string | undefined): string {
    if (brief === undefined) return message;
    const first = this.firstSaidBy.get(message) ?? urn;
    this.firstSaidBy.set(message, first);
    return first === urn ? message : `${brief} See ${titleOf(first)} for the cause.`;
  }

  registrationOf(desired: Desired): Registration {
    return this.registrations.get(desired.urn) ?? { desired, given: desired.args, hints: {} };
  }

  /** The id to write beside the owner. A resource of release 0.1 goes on having none until its URN changes. */
  stackIdFor({ urn }: Desired, prior?: State): string | undefined {
    return prior?.urn === urn && prior.stackId === undefined ? undefined : (this.stackId ?? prior?.stackId);
  }
}

/** One call of the engine about one resource, and its way to the user. */
export class Call {
  readonly redactor = new Redactor();
  /** What the call has found out, if it is part of a preview. */
  readonly row = emptyRowPlan();
  readonly log: Log = {
    progress: (message) => this.session.say(this.urn, "progress", this.redactor.redactMessage(message)),
    info: (message) => this.show("info", this.redactor.redactMessage(message)),
    warn: (message, brief) => this.report([{ ...warning([], message), brief }]),
  };

  constructor(
    readonly session: Session,
    readonly urn: string,
  ) {}

  hideSecretsOf(resource: Desired | State): void {
    const fields = secretPatterns(resource.type.schema);
    for (const field of fields) for (const text of secretTexts(resource.args, [field])) this.redactor.add(text, field);
    // Any sentence may quote a field that is not always a secret.
    const quotable = (resource.secretPaths ?? []).filter((path) => !fields.some((field) => startsWith(path, field)));
    for (const text of secretTexts(resource.args, quotable)) this.redactor.add(text);
    if ("secrets" in resource) this.redactor.watch(resource.secrets);
  }

  /** A diagnostic's text as it follows the resource's name, with no secret. */
  describe({ message, path }: Diagnostic): string {
    const text = this.redactor.redactMessage(message, path);
    const repetition = `metadata.name is ${quote(parseUrn(this.urn).name)}`;
    return text.startsWith(repetition) ? `metadata.name is this name${text.slice(repetition.length)}` : text;
  }

  /** Shows the warnings and notes, and throws the errors, all at once. */
  report(diagnostics: readonly Diagnostic[]): void {
    for (const diagnostic of diagnostics) {
      const { severity, topic, notChecked, brief } = diagnostic;
      if (severity === "error" || (topic !== undefined && !this.session.isFirstMention(topic))) continue;
      const text = this.describe(diagnostic);
      if (notChecked) this.row.notChecked.push(text);
      this.show(severity === "warning" ? "warn" : "info", this.session.abridge(this.urn, text, brief));
    }
    throwErrors(diagnostics);
  }

  /** Logs the row's plan for `compute-fleet review`. */
  logRow(): void {
    if (!this.session.dryRun || isEmptyRowPlan(this.row)) return;
    const redact = (text: string, key: string): string =>
      key === "verb" || key === "kind" ? text : this.redactor.redactMessage(text);
    this.session.say(this.urn, "data", writeRowPlan(mapTexts(this.row, redact)));
  }

  private show(severity: Severity, message: string): void {
    if (this.session.isFirstMention(this.urn + message))
      this.session.say(this.urn, severity, `${titleOf(this.urn)}: ${message}`);
  }
}
