import * as pulumi from "@pulumi/pulumi";
import { isPlainObject, type JsonObject } from "../provider/common/json";
import { isKubeconfigPath } from "../provider/clients/kubernetes/connection";
import { changeAt, secretPathsIn, settledAt, withInputAt } from "./inputs";
import { perProgram } from "./program";

const CONFIG_KEYS = ["kubeconfig", "context", "namespace", "renderYamlToDirectory"];

/** The `cluster` argument with the `kubernetes:` stack config as its defaults, and a kubeconfig's content as a secret. */
export function clusterInput(cluster: unknown): unknown {
  const completed = withInputAt<unknown>(cluster, [], (given) =>
    !given || isPlainObject(given) ? withConfig({ ...(given as JsonObject) }) : given,
  );
  return changeAt(completed, ["kubeconfig"], (kubeconfig) => {
    // Some cluster components give their kubeconfig as an object.
    if (isPlainObject(kubeconfig)) return pulumi.secret(pulumi.jsonStringify(kubeconfig));
    return typeof kubeconfig === "string" && !isKubeconfigPath(kubeconfig) ? pulumi.secret(kubeconfig) : kubeconfig;
  });
}

const numbersOfProgram = perProgram(() => new Map<unknown, number>());

/** Equal for `cluster` arguments that name one cluster: plain values by their spelling, and Outputs by identity. */
export function clusterKeyOf(cluster: unknown): string {
  const numbers = numbersOfProgram();
  const { kubeconfig, context, renderYamlToDirectory } = isPlainObject(cluster)
    ? cluster
    : ({ kubeconfig: cluster } as JsonObject);
  // The key is sent unencrypted, so it holds a number in the place of each value.
  const numberOf = (value: unknown): number => {
    const number = numbers.get(value) ?? numbers.size;
    numbers.set(value, number);
    return number;
  };
  return [kubeconfig, context, renderYamlToDirectory].map((value) => numberOf(value || undefined)).join();
}

const clusterKeysOfProgram = perProgram(() => new Set<string>());

/** Notes a resource's cluster. The function that it returns tells whether the program has named another by then. */
export function noteCluster(clusterKey: string): () => boolean {
  const keys = clusterKeysOfProgram().add(clusterKey);
  return () => keys.size > 1;
}

/** Whether a part of `cluster` is a secret, apart from the kubeconfig, which is always taken for one. */
export async function hasSecretCluster(cluster: unknown): Promise<boolean> {
  return (await secretPathsIn(cluster)).some(([key]) => key !== "kubeconfig");
}

function withConfig(given: JsonObject): JsonObject | undefined {
  const config = new pulumi.Config("kubernetes");
  // The config's context is one of the config's kubeconfig, and would not exist in one that the program brings.
  const keys = given.kubeconfig ? CONFIG_KEYS.filter((key) => key !== "context") : CONFIG_KEYS;
  for (const key of keys) {
    const configured = given[key] ? undefined : config.get(key);
    if (configured) given[key] = configured;
  }
  if (given.deleteUnreachable === undefined && config.getBoolean("deleteUnreachable")) given.deleteUnreachable = true;
  return Object.keys(given).length > 0 ? given : undefined;
}

/** Why a resource may not fall back on the ambient cluster, if it would. A dynamic resource cannot use a provider. */
export async function explainAmbientRuledOut(cluster: unknown, parent?: pulumi.Resource): Promise<string | undefined> {
  const disabled = new pulumi.Config("pulumi").getObject<string[]>("disable-default-providers") ?? [];
  const hasProvider = parent?.getProvider("kubernetes:core/v1:Namespace") !== undefined;
  if (!hasProvider && !disabled.includes("kubernetes") && !disabled.includes("*")) return undefined;
  const namesNone = withInputAt(
    cluster,
    [],
    (given) => !given || (isPlainObject(given) && !given.kubeconfig && !given.context),
  );
  if ((await settledAt(namesNone)) !== true) return undefined;
  return hasProvider
    ? "its parent has a Kubernetes provider, which a dynamic resource cannot use"
    : "pulumi:disable-default-providers rules that out";
}
