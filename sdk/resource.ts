import type * as kubernetes from "@pulumi/kubernetes/types/output";
import * as pulumi from "@pulumi/pulumi";
import { isPlainObject, type JsonObject } from "../provider/common/json";
import type { Hints } from "../provider/framework/operations/program";
import { clusterInput, explainAmbientRuledOut, hasSecretCluster, noteCluster } from "./cluster";
import { changeAt, functionPathsIn, holdsPending, secretPathsIn, settledAt, withInputAt } from "./inputs";
import { assertUsable, optionInputs, replaceOptionOf, withOwnOptions } from "./options";
import { Declaration, type Reference } from "./declarations";
import { getStackId } from "./stack-id";
import { stub } from "./stub";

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

  /** @internal `reference` orders this resource behind the one that an argument names. `watch` makes the `outline`. */
  constructor(
    { className, secrets }: ResourceClass,
    name: string,
    given: object | undefined,
    options: pulumi.CustomResourceOptions = {},
    reference?: Reference,
    watch?: (declaration: Declaration) => () => Promise<string>,
  ) {
    assertUsable(className, name, options);
    const { ambientPaths, ...args }: JsonObject = { ...given };
    // The provider would default the name too, but Pulumi's mocks never ask it.
    args.metadata = changeAt(args.metadata ?? {}, [], (metadata) =>
      isPlainObject(metadata) ? { ...metadata, name: metadata.name ?? name } : metadata,
    );
    const declaration = new Declaration(className, name, args, options);
    const order = reference && declaration.follow(reference);
    const makeOutline = watch?.(declaration);

    const hasSeveralClusters = noteCluster(declaration.clusterKey);
    const stackId = getStackId();
    const urn = urnOf(`pulumi-nodejs:dynamic/${MODULE}:${className}`, name, options.parent);
    const hints = async (): Promise<Hints> => ({
      urn: await urn,
      clusterKey: declaration.clusterKey,
      ambientRuledOut: await explainAmbientRuledOut(args.cluster, options.parent),
      stackId: await stackId,
      replaceOption: replaceOptionOf(options),
      functionPaths: await functionPathsIn(args),
      cycle: (await order)?.cycle,
      outline: await makeOutline?.(),
      dependent: await declaration.isDependent(),
      standsAlone: declaration.standsAlone,
      dryRun: pulumi.runtime.isDryRun(),
      severalClusters: hasSeveralClusters(),
      secretCluster: await hasSecretCluster(args.cluster),
      namedByDefault: (await settledAt(withInputAt(given, ["metadata", "name"], (name) => !name))) === true,
      ambientPaths: (await settledAt(ambientPaths)) as Hints["ambientPaths"],
      secretPaths: await secretPathsIn({ ...args, cluster: undefined }),
    });
    const mayHoldSecret = holdsPending({ ...args, cluster: undefined });
    const cluster = clusterInput(args.cluster);
    // Pulumi makes an Output of every key here, and that is most of what declaring a resource costs.
    const inputs = {
      ...{ spec: undefined, status: undefined, mode: undefined },
      ...(mayHoldSecret && { secrets: undefined }),
      ...(secrets.reduce<unknown>((marked, path) => changeAt(marked, path, pulumi.secret), args) as JsonObject),
      ...(cluster !== undefined && { cluster }),
      ...optionInputs(options),
      hints: hints(),
    };
    const after = order?.then(({ dependsOn }) => dependsOn);
    super(stub, name, inputs, withOwnOptions(options, after), MODULE, className);
    declaration.attach(this);
    if (mayHoldSecret) unwrapEncryptedOutputs(this);
  }
}

/** The provider moves a `status` or `record` that repeats a secret into `secrets`, the one output that is encrypted. */
function unwrapEncryptedOutputs(resource: pulumi.Resource): void {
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
