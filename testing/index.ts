// `pulumi-compute-fleet/testing`: unit tests of a program, with no engine, cluster, host or cloud.
import type * as pulumi from "@pulumi/pulumi";
import type { JsonObject } from "../provider/common/json";
import { perProgram } from "../sdk/program";
import { MockedProgram } from "./mocked-program";

export interface MockOptions extends Partial<pulumi.runtime.Mocks> {
  /** Gets each warning that a preview would print. By default they are dropped. */
  onWarning?: (message: string) => void;
  /** Gets each refusal, and the resource's outputs are then its inputs. By default the resource fails, and so the test. */
  onError?: (message: string) => void;
}

const OWN_TYPE = /^(pulumi-nodejs:dynamic\/compute-fleet|compute-fleet:index):/;

/**
 * Mocks for `pulumi.runtime.setMocks`. This package's resources get the checks of a preview, their defaults and
 * believable outputs. Any other resource goes to `newResource`, and any function to `call`; by default both give back their inputs.
 *
 * @example
 * await pulumi.runtime.setMocks(mocks());
 * const { tenant } = await import("./index");
 */
export function mocks(options: MockOptions = {}): pulumi.runtime.Mocks {
  const currentProgram = perProgram(() => new MockedProgram());
  return {
    call: (args) => options.call?.(args) ?? (args.inputs as JsonObject),
    async newResource(args) {
      const inputs = args.inputs as JsonObject;
      const echo = { id: args.custom ? args.id || args.name : undefined, state: inputs };
      if (!OWN_TYPE.test(args.type)) return (await options.newResource?.(args)) ?? echo;
      if (!args.custom) return echo;

      const { errors, warnings, created } = await currentProgram().create(inputs);
      for (const message of warnings) options.onWarning?.(message);
      if (errors.length > 0 && !options.onError) throw new Error(errors.join("\n"));
      for (const message of errors) options.onError?.(message);
      return created ?? echo;
    },
  };
}
