import { CONFIG_MAP, type ConfigMap, SECRET } from "../../../../clients/kubernetes/objects";
import { readServerVersion } from "../../../../clients/kubernetes/nodes/control-plane";
import { discover } from "../../../../clients/kubernetes/nodes/discovery";
import { joinConfiguration } from "../../../../clients/kubernetes/nodes/join-configuration";
import { createToken, revokeTokens, tokenSecret } from "../../../../clients/kubernetes/nodes/tokens";
import { awaitBootstrapSecret, describeMissingSecret } from "../bootstrap-secret";
import { catalogOf, describeCatalogMiss, imageIn } from "../catalog";
import type { Host } from "../host";
import type { MachineOperation } from "../operation";
import { userDataIn } from "../plan-secret";
import { BOOTSTRAP_TOKEN, userDataDigestOf, findImageChange, type Recipe, withoutSecrets } from "../recipe";
import { ConditionError } from "../condition-error";
import { findUserDataError, joinUserData } from "../user-data";

/** What is to be installed. All that can fail has been looked up, and nothing has been written. */
export interface Installation {
  recipe: Recipe;
  /** The image itself, of which the recipe may hold only a digest. */
  image: string;
  /** Makes a token, unless the user brought their own user data. */
  userData: () => Promise<string>;
}

/** With `wait: false` or a short time-out, the host is still installing after we have left. */
const SHORTEST_TOKEN_LIFE_MS = 30 * 60_000;

const tokenLifetimeMs = (operation: MachineOperation): number =>
  Math.max(operation.deadline.remainingMs, SHORTEST_TOKEN_LIFE_MS);

async function resolveImage({ kube, args }: MachineOperation, installed: Recipe | undefined): Promise<string> {
  if (args.image !== undefined) return args.image;
  if (installed && !findImageChange(args, installed)) return installed.image;
  const catalog = await kube.get<ConfigMap>(CONFIG_MAP, catalogOf(args));
  const image = imageIn(catalog, args.version ?? "");
  if (image === undefined) throw new ConditionError("ImageCatalogMiss", describeCatalogMiss(args, catalog));
  return image;
}

async function resolveBootstrapSecret(operation: MachineOperation, name: string): Promise<string> {
  const { context, deadline, machine } = operation;
  const ref = { name, namespace: machine.namespace };
  const missing = new ConditionError("BootstrapWaiting", describeMissingSecret(ref));
  const onMissing = (): Promise<void> => operation.reportHost(operation.host, missing);
  const userData = await awaitBootstrapSecret(context, ref, { deadline, onMissing });
  if (userData === undefined) throw missing;
  return userData;
}

async function resolveDefaultJoin(operation: MachineOperation): Promise<Installation["userData"]> {
  const { kube } = operation;
  const discovery = await discover(kube);
  const version = operation.args.version ?? (await readServerVersion(kube));
  return async () => {
    await revokeTokens(kube, operation.tokenHolder);
    const { token } = await createToken(kube, operation.tokenHolder, tokenLifetimeMs(operation));
    operation.context.redactor.add(token);
    return joinUserData(joinConfiguration({ version, discovery, token }));
  };
}

export async function resolveInstallation(operation: MachineOperation, installed?: Recipe): Promise<Installation> {
  const { version, bootstrap: { secretName, userData } = {} } = operation.args;
  const image = await resolveImage(operation, installed);
  const own = secretName === undefined ? userData : await resolveBootstrapSecret(operation, secretName);
  const recipe = withoutSecrets({ image, version, secretName }, operation.context.request.secretPaths);
  if (own === undefined) return { recipe, image, userData: await resolveDefaultJoin(operation) };

  const problem = findUserDataError(own, secretName);
  if (problem) throw new ConditionError("BootstrapInvalid", problem);
  return { recipe: { ...recipe, userData: userDataDigestOf(own) }, image, userData: () => Promise.resolve(own) };
}

/** A plan that has waited for its host keeps its token, whose expiry is put off. */
export async function renewToken(operation: MachineOperation, { secret, claim }: Host): Promise<void> {
  const token =
    secret && !claim.recipe?.userData && /(?<=token: )\S+/.exec(userDataIn(secret))?.[0].match(BOOTSTRAP_TOKEN)?.[0];
  if (!token) return;
  operation.context.redactor.add(token);
  const expiry = new Date(Date.now() + tokenLifetimeMs(operation));
  await operation.kube.apply(SECRET, tokenSecret({ id: token.slice(0, 6), token }, operation.tokenHolder, expiry));
}
