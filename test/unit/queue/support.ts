import { Registrations } from "../../../provider/framework/operations/program";
import { validate } from "../../../provider/framework/validate";
import { queueType } from "../../../provider/resources/queue";

export const urnOf = (name: string, stack = "dev") =>
  `urn:pulumi:${stack}::fleet::pulumi-nodejs:dynamic/compute-fleet:Queue::${name}`;

/** The queues of a program, kept as the provider keeps them while the engine checks one after another. */
export class TestProgram {
  private readonly registrations = new Registrations();

  seenBy(name: string) {
    return this.registrations.programOf({ desired: { type: queueType, urn: urnOf(name), args: {} as any }, hints: {} });
  }

  /** Checks a queue and adds it. `wrap` may put something in the place of its arguments. */
  declare(given: any, wrap = (args: any) => args) {
    const { name } = given.metadata;
    const { args, diagnostics } = validate(queueType, given, name, this.seenBy(name));
    this.registrations.add({ desired: { type: queueType, urn: urnOf(name), args: wrap(args) }, given, hints: {} });
    return { args, diagnostics };
  }
}
