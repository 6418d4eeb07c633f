import type * as kubernetes from "@pulumi/kubernetes/types/output";
import * as pulumi from "@pulumi/pulumi";
import { isPlainObject, type JsonObject } from "../provider/common/json";
import type { Hints } from "../provider/framework/operations/program";
import { clusterInput, whyAmbientIsRuledOut } from "./cluster";
import { changeAt, functionPathsIn, holdsPending, secretPathsIn, settledAt, withInputAt } from "./inputs";
import { assertUsable, optionInputs, replaceOptionOf, withOwnOptions } from "./options";
import { Entry, type Reference } from "./registry";
import { getStackId } from "./stack-id";
import { stub } from "./stub";
import { shortenTraces, withCallers } from "./traces";

const MODULE = "compute-fleet";

/** What the constructor needs of a resource's schema. It is generated, which keeps zod out of the program. */
export interface ResourceClass {
  className: string;
  secrets: string[][];
}

/** An object's name and namespace, with the labels and annotations that the program gave it. */
export type Metadata = Pick<kubernetes.meta.v1.ObjectMeta, "name"> &
  Partial<Pick<kubernetes.meta.v1.ObjectMeta, "namespace" | "labels" | "annotations">>;

/** What all resources of this package have in common. */
export abstract class FleetResource<Spec, Status> extends pulumi.dynamic.Resource {
  /** The object's metadata, with the defaults of `name` and `namespace` filled in. */
  declare readonly metadata: pulumi.Output<Metadata>;
  /** The spec as emitted: defaults are filled in, and values are in the object's own units. */
  declare readonly spec: pulumi.Output<Spec>;
  /** The status as of the last change or refresh. It is `undefined` until someone has written one. */
  declare readonly status: pulumi.Output<Status>;
  /** Who does the work: this package (`direct`) or an operator (`controller`). */
  declare readonly mode: pulumi.Output<"direct" | "controller">;

  /** @internal `after` orders this resource behind the one that an argument names. */
  constructor(
    { className, secrets }: ResourceClass,
    name: string,
    given: object | undefined,
    options: pulumi.CustomResourceOptions = {},
    after?: Reference,
  ) {
    assertUsable(className, name, options);
    const args: JsonObject = { ...given };
    // The provider would default the name too, but Pulumi's mocks never ask it.
    args.metadata = changeAt(args.metadata ?? {}, [], (metadata) =>
      isPlainObject(metadata) ? { ...metadata, name: metadata.name ?? name } : metadata,
    );
    const entry = new Entry(className, name, args, options);
    const order = after && entry.follow(after);

    const stackId = getStackId();
    const hints = async (): Promise<Hints> => ({
      ambientRuledOut: await whyAmbientIsRuledOut(args.cluster, options.parent),
      stackId: await stackId,
      replaceOption: replaceOptionOf(options),
      functionPaths: await functionPathsIn(args),
      cycle: (await order)?.cycle,
      dependent: await entry.isDependent(),
      namedByDefault: (await settledAt(withInputAt(given, ["metadata", "name"], (name) => !name))) === true,
      secretPaths: await secretPathsIn({ ...args, cluster: undefined }),
    });
    const mayHoldSecret = holdsPending({ ...args, cluster: undefined });
    const inputs = {
      ...{ spec: undefined, status: undefined, mode: undefined },
      ...(mayHoldSecret && { secrets: undefined }),
      ...(secrets.reduce<unknown>((marked, path) => changeAt(marked, path, pulumi.secret), args) as JsonObject),
      cluster: clusterInput(args.cluster),
      ...optionInputs(options),
      owner: urnOf(`pulumi-nodejs:dynamic/${MODULE}:${className}`, name, options.parent),
      hints: hints(),
    };
    const restoreTraces = shortenTraces();
    try {
      super(
        stub,
        name,
        inputs,
        withOwnOptions(
          options,
          order?.then(({ dependsOn }) => dependsOn),
        ),
        MODULE,
        className,
      );
      restoreTraces();
    } catch (error) {
      restoreTraces();
      throw withCallers(error);
    }
    entry.attach(this);
    if (mayHoldSecret) followEncrypted(this);
  }
}

/** The provider moves a `status` or `record` that repeats a secret into `secrets`, the one output that is encrypted. */
function followEncrypted(resource: pulumi.Resource): void {
  const outputs = resource as unknown as Record<string, pulumi.Output<JsonObject | undefined> | undefined>;
  for (const key of ["status", "record"]) {
    const plain = outputs[key];
    if (plain)
      outputs[key] = plain.apply(
        (value) => (value?.encrypted ? outputs.secrets?.apply((secrets) => secrets?.[key]) : value) as JsonObject,
      );
  }
}

/** As an Output it would depend on the parent, and so on all of a component's other children. */
function urnOf(type: string, name: string, parent?: pulumi.Resource): string | Promise<string> {
  if (parent) return new Promise((resolve) => pulumi.createUrn(name, type, parent).apply(resolve));
  return `urn:pulumi:${pulumi.getStack()}::${pulumi.getProject()}::${type}::${name}`;
}
