import { FleetError } from "../../../../common/errors";
import { quote } from "../../../../common/text";
import { notYet, TimedOut } from "../../../../common/wait";
import { CONFIG_MAP, type ConfigMap, SECRET, type Secret, secretText } from "../../../../clients/kubernetes/objects";
import { discover } from "../../../../clients/kubernetes/nodes/discovery";
import { joinConfiguration } from "../../../../clients/kubernetes/nodes/join-configuration";
import { createToken, revokeTokens, tokenSecret } from "../../../../clients/kubernetes/nodes/tokens";
import { catalogOf, describeMiss, imageIn } from "../catalog";
import type { Host } from "../host";
import type { Job } from "../job";
import { userDataIn } from "../plan-secret";
import { BOOTSTRAP_TOKEN, digestOf, imageChange, type Recipe, withoutSecrets } from "../recipe";
import { Setback } from "../setback";
import { checkUserData, joinUserData } from "../user-data";

/** What is to be installed. All that can fail has been looked up, and nothing has been written. */
export interface Wanted {
  recipe: Recipe;
  /** The image itself, of which the recipe may hold only a digest. */
  image: string;
  /** Makes a token, unless the user brought their own user data. */
  userData: () => Promise<string>;
}

const SECRET_TIMEOUT_MS = 120_000;
/** With `wait: false` or a short time-out, the host is still installing after we have left. */
const SHORTEST_TOKEN_LIFE_MS = 30 * 60_000;

const tokenLife = (job: Job): number => Math.max(job.deadline.remainingMs, SHORTEST_TOKEN_LIFE_MS);

async function resolveImage({ kube, args }: Job, installed: Recipe | undefined): Promise<string> {
  if (args.image !== undefined) return args.image;
  if (installed && !imageChange(args, installed)) return installed.image;
  const catalog = await kube.get<ConfigMap>(CONFIG_MAP, catalogOf(args));
  const image = imageIn(catalog, args.version ?? "");
  if (image === undefined) throw new Setback("ImageCatalogMiss", describeMiss(args, catalog));
  return image;
}

/** A bootstrap provider may still be writing the Secret. */
async function readBootstrapSecret(job: Job, name: string): Promise<string> {
  const ref = { name, namespace: job.machine.namespace };
  const missing = new Setback(
    "BootstrapWaiting",
    `bootstrap.secretName is ${quote(name)}, but the namespace ${quote(ref.namespace)} has no such Secret with a key "value". Create it, or correct the name.`,
  );
  const probe = async (): Promise<unknown> => {
    const secret = await job.kube.get<Secret>(SECRET, ref);
    const value = secret && secretText(secret, "value");
    if (value) return value;
    await job.report(job.host, missing);
    return notYet('there is none with a key "value"');
  };
  try {
    return String(await job.context.waitFor(`the Secret ${name}`, probe, job.waiting("", SECRET_TIMEOUT_MS)));
  } catch (error) {
    throw error instanceof TimedOut ? missing : error;
  }
}

async function defaultJoin(job: Job): Promise<Wanted["userData"]> {
  const { kube } = job;
  const discovery = await discover(kube);
  const version =
    job.args.version ?? (await kube.request<{ gitVersion: string }>({ method: "GET", path: "/version" })).gitVersion;
  return async () => {
    await revokeTokens(kube, job.tokenHolder);
    const { token } = await createToken(kube, job.tokenHolder, tokenLife(job));
    job.context.conceal(token);
    return joinUserData(joinConfiguration({ version, discovery, token }));
  };
}

export async function resolve(job: Job, installed?: Recipe): Promise<Wanted> {
  const { version, bootstrap: { secretName, userData } = {} } = job.args;
  const image = await resolveImage(job, installed);
  const own = secretName === undefined ? userData : await readBootstrapSecret(job, secretName);
  const recipe = withoutSecrets({ image, version, secretName }, job.context.secretPaths);
  if (own === undefined) return { recipe, image, userData: await defaultJoin(job) };

  job.context.conceal(own);
  try {
    checkUserData(
      own,
      secretName === undefined ? "bootstrap.userData" : `The value of the Secret ${quote(secretName)}`,
    );
  } catch (error) {
    throw error instanceof FleetError ? new Setback("BootstrapInvalid", error.message) : error;
  }
  return { recipe: { ...recipe, userData: digestOf(own) }, image, userData: () => Promise.resolve(own) };
}

/** A plan that has waited for its host keeps its token, which gets a new lease of life. */
export async function renewToken(job: Job, { secret, claim }: Host): Promise<void> {
  const token =
    secret && !claim.recipe?.userData && /(?<=token: )\S+/.exec(userDataIn(secret))?.[0].match(BOOTSTRAP_TOKEN)?.[0];
  if (!token) return;
  job.context.conceal(token);
  const expiry = new Date(Date.now() + tokenLife(job));
  await job.kube.apply(SECRET, tokenSecret({ id: token.slice(0, 6), token }, job.tokenHolder, expiry));
}
