import { FleetError } from "../../../../common/errors";
import { quote } from "../../../../common/text";
import { notYet, TimedOut } from "../../../../common/wait";
import { CONFIG_MAP, type ConfigMap, SECRET, type Secret, secretText } from "../../../../clients/kubernetes/objects";
import { discover } from "../../../../clients/kubernetes/nodes/discovery";
import { joinConfiguration } from "../../../../clients/kubernetes/nodes/join-configuration";
import { createToken, revokeTokens, tokenSecret } from "../../../../clients/kubernetes/nodes/tokens";
import { catalogOf, describeCatalogMiss, imageIn } from "../catalog";
import type { Host } from "../host";
import type { MachineOperation } from "../operation";
import { userDataIn } from "../plan-secret";
import { BOOTSTRAP_TOKEN, userDataDigestOf, describeImageChange, type Recipe, withoutSecrets } from "../recipe";
import { ConditionError } from "../condition-error";
import { checkUserData, joinUserData } from "../user-data";

/** What is to be installed. All that can fail has been looked up, and nothing has been written. */
export interface Installation {
  recipe: Recipe;
  /** The image itself, of which the recipe may hold only a digest. */
  image: string;
  /** Makes a token, unless the user brought their own user data. */
  userData: () => Promise<string>;
}

const SECRET_TIMEOUT_MS = 120_000;
/** With `wait: false` or a short time-out, the host is still installing after we have left. */
const SHORTEST_TOKEN_LIFE_MS = 30 * 60_000;

const tokenLifetimeMs = (operation: MachineOperation): number =>
  Math.max(operation.deadline.remainingMs, SHORTEST_TOKEN_LIFE_MS);

async function resolveImage({ kube, args }: MachineOperation, installed: Recipe | undefined): Promise<string> {
  if (args.image !== undefined) return args.image;
  if (installed && !describeImageChange(args, installed)) return installed.image;
  const catalog = await kube.get<ConfigMap>(CONFIG_MAP, catalogOf(args));
  const image = imageIn(catalog, args.version ?? "");
  if (image === undefined) throw new ConditionError("ImageCatalogMiss", describeCatalogMiss(args, catalog));
  return image;
}

/** A bootstrap provider may still be writing the Secret. */
async function readBootstrapSecret(operation: MachineOperation, name: string): Promise<string> {
  const ref = { name, namespace: operation.machine.namespace };
  const missing = new ConditionError(
    "BootstrapWaiting",
    `bootstrap.secretName is ${quote(name)}, but the namespace ${quote(ref.namespace)} has no such Secret with a key "value". Create it, or correct the name.`,
  );
  const probe = async (): Promise<unknown> => {
    const secret = await operation.kube.get<Secret>(SECRET, ref);
    const value = secret && secretText(secret, "value");
    if (value) return value;
    await operation.report(operation.host, missing);
    return notYet('there is none with a key "value"');
  };
  try {
    return String(
      await operation.context.waitFor(`the Secret ${name}`, probe, operation.waiting("", SECRET_TIMEOUT_MS)),
    );
  } catch (error) {
    throw error instanceof TimedOut ? missing : error;
  }
}

async function defaultJoin(operation: MachineOperation): Promise<Installation["userData"]> {
  const { kube } = operation;
  const discovery = await discover(kube);
  const version =
    operation.args.version ??
    (await kube.request<{ gitVersion: string }>({ method: "GET", path: "/version" })).gitVersion;
  return async () => {
    await revokeTokens(kube, operation.tokenHolder);
    const { token } = await createToken(kube, operation.tokenHolder, tokenLifetimeMs(operation));
    operation.context.conceal(token);
    return joinUserData(joinConfiguration({ version, discovery, token }));
  };
}

export async function resolveInstallation(operation: MachineOperation, installed?: Recipe): Promise<Installation> {
  const { version, bootstrap: { secretName, userData } = {} } = operation.args;
  const image = await resolveImage(operation, installed);
  const own = secretName === undefined ? userData : await readBootstrapSecret(operation, secretName);
  const recipe = withoutSecrets({ image, version, secretName }, operation.context.secretPaths);
  if (own === undefined) return { recipe, image, userData: await defaultJoin(operation) };

  operation.context.conceal(own);
  try {
    checkUserData(
      own,
      secretName === undefined ? "bootstrap.userData" : `The value of the Secret ${quote(secretName)}`,
    );
  } catch (error) {
    throw error instanceof FleetError ? new ConditionError("BootstrapInvalid", error.message) : error;
  }
  return { recipe: { ...recipe, userData: userDataDigestOf(own) }, image, userData: () => Promise.resolve(own) };
}

/** A plan that has waited for its host keeps its token, which gets a new lease of life. */
export async function renewToken(operation: MachineOperation, { secret, claim }: Host): Promise<void> {
  const token =
    secret && !claim.recipe?.userData && /(?<=token: )\S+/.exec(userDataIn(secret))?.[0].match(BOOTSTRAP_TOKEN)?.[0];
  if (!token) return;
  operation.context.conceal(token);
  const expiry = new Date(Date.now() + tokenLifetimeMs(operation));
  await operation.kube.apply(SECRET, tokenSecret({ id: token.slice(0, 6), token }, operation.tokenHolder, expiry));
}
