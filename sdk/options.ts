import * as pulumi from "@pulumi/pulumi";
import { programError } from "./errors";

/** Refuses the resource options that cannot work, which Pulumi would ignore or fail on obscurely. */
export function assertUsable(
  className: string,
  name: string,
  { provider, deleteBeforeReplace, replaceOnChanges, import: importId }: pulumi.CustomResourceOptions,
): void {
  const refuse = (message: string): never => {
    throw programError(`${className} ${JSON.stringify(name)}: ${message}`);
  };
  if (provider && !isDynamicProvider(provider)) {
    refuse(
      "the provider option cannot be used by a dynamic resource. Pass the connection as cluster: { kubeconfig, context }.",
    );
  }
  if (replaceOnChanges?.length) {
    refuse(
      "replaceOnChanges has no effect on a dynamic resource. Remove it, and use `pulumi up --replace` when needed.",
    );
  }
  if (importId) refuse("a dynamic resource cannot be imported. Remove the import option and set adopt: true.");
  if (deleteBeforeReplace === false) {
    refuse(
      "deleteBeforeReplace is false, but a replacement needs the name and the hardware of the original. Remove the option.",
    );
  }
}

/** A program needs an explicit one where `disable-default-providers` is `["*"]`. */
function isDynamicProvider(provider: pulumi.ProviderResource): boolean {
  return pulumi.resourceType(provider) === "pulumi:providers:pulumi-nodejs";
}

/** Hooks are not told the options, so they get these as arguments. */
export function optionInputs({ customTimeouts: given, retainOnDelete }: pulumi.CustomResourceOptions): object {
  return {
    ...(given && {
      customTimeouts: { create: given.create, update: given.update, delete: given.delete, read: given.read },
    }),
    ...(retainOnDelete && { retainOnDelete }),
  };
}

/** The option, if any, with which the engine replaces a resource and asks it for no diff. */
export function replaceOptionOf({ replacementTrigger, replaceWith }: pulumi.CustomResourceOptions): string | undefined {
  if (replacementTrigger !== undefined) return "replacementTrigger";
  return replaceWith?.length ? "replaceWith" : undefined;
}

/** The user's options, with those that every resource needs and with a dependency on `after`. */
export function withOwnOptions(
  options: pulumi.CustomResourceOptions,
  after?: Promise<pulumi.Resource[]>,
): pulumi.CustomResourceOptions {
  // A copy, since a loop may go on to add this very resource to the list.
  const given = [options.dependsOn ?? []].flat() as pulumi.Resource[];
  return {
    // `up --replace` asks no hook. Were it to create first, its delete would take the object that it had just claimed.
    ...pulumi.mergeOptions(options, { deleteBeforeReplace: true, additionalSecretOutputs: ["secrets"] }),
    // `mergeOptions` would make an Output of the promise, which costs several times as much.
    dependsOn: after ? after.then<pulumi.Resource[]>((others) => [...given, ...others]) : given,
  };
}
