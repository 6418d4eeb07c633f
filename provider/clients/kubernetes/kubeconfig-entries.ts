// The fields of a kubeconfig's cluster and user, after client-go's `clientcmd/api/v1`, and the rules that kubectl has for them.
import { z } from "zod";
import { isPlainObject } from "../../common/json";
import { listOf, quote } from "../../common/text";
import { Unreachable } from "./errors";

/** Go reads `null` and `""` as a field that is left out, and ignores one that it does not know. */
function fields<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const withoutEmpty = (value: unknown): unknown =>
    isPlainObject(value) ? Object.fromEntries(Object.entries(value).filter(([, v]) => v !== null && v !== "")) : value;
  return z.preprocess(withoutEmpty, z.object(shape));
}

const text = z.string().optional();
const texts = z.array(z.string()).optional();
/** kubectl reads YAML 1.1, which has more words for these. */
const flag = z.union([z.boolean(), z.stringbool({ truthy: ["y", "yes", "on"], falsy: ["n", "no", "off"] })], {
  error: "Expected true or false",
});

const CLUSTER = fields({
  server: z.string(),
  "tls-server-name": text,
  "insecure-skip-tls-verify": flag.optional(),
  "certificate-authority": text,
  "certificate-authority-data": text,
  "proxy-url": text,
  "disable-compression": flag.optional(),
  extensions: z.array(fields({ name: text, extension: z.unknown().optional() })).optional(),
});

const EXEC = fields({
  command: z.string(),
  args: texts,
  env: z.array(fields({ name: z.string(), value: text })).optional(),
  apiVersion: z.enum(["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"]),
  installHint: text,
  provideClusterInfo: flag.optional(),
  interactiveMode: z.enum(["Never", "IfAvailable", "Always"]).optional(),
});

const AUTH_PROVIDER = fields({
  name: z.literal("oidc", {
    error: 'kubectl knows only "oidc". Use an exec plugin, such as gke-gcloud-auth-plugin or kubelogin',
  }),
  config: fields({
    "idp-issuer-url": z.url({ protocol: /^https?$/ }),
    "client-id": z.string(),
    "client-secret": text,
    "idp-certificate-authority": text,
    "idp-certificate-authority-data": text,
    "id-token": text,
    "refresh-token": text,
  }),
});

const USER = fields({
  "client-certificate": text,
  "client-certificate-data": text,
  "client-key": text,
  "client-key-data": text,
  token: text,
  tokenFile: text,
  as: text,
  "as-uid": text,
  "as-groups": texts,
  "as-user-extra": z.record(z.string(), z.array(z.string()).nullable()).optional(),
  username: text,
  password: text,
  "auth-provider": AUTH_PROVIDER.optional(),
  exec: EXEC.optional(),
});

const CONTEXT = fields({ cluster: text, user: text, namespace: text });

export type ClusterEntry = z.output<typeof CLUSTER>;
export type UserEntry = z.output<typeof USER>;
export type ExecConfig = z.output<typeof EXEC>;
export type OidcConfig = z.output<typeof AUTH_PROVIDER>["config"];

export function parseContext(name: unknown, entry: unknown): z.output<typeof CONTEXT> {
  return parseEntry(`context ${quote(name)}`, CONTEXT, entry, () => []);
}

export function parseCluster(name: unknown, entry: unknown): ClusterEntry {
  return parseEntry(`cluster ${quote(name)}`, CLUSTER, entry, (cluster) =>
    findClashes(cluster, [
      ["certificate-authority", "certificate-authority-data"],
      ["certificate-authority", "insecure-skip-tls-verify"],
      ["certificate-authority-data", "insecure-skip-tls-verify"],
    ]),
  );
}

export function parseUser(name: unknown, entry: unknown): UserEntry {
  return parseEntry(`user ${quote(name)}`, USER, entry, checkUser);
}

function* checkUser(user: UserEntry): Iterable<string> {
  yield* findClashes(user, [
    ["client-certificate", "client-certificate-data"],
    ["client-key", "client-key-data"],
    ["token", "username"],
    ["token", "password"],
    ["tokenFile", "username"],
    ["exec", "auth-provider"],
  ]);
  if (
    (user["client-certificate"] ?? user["client-certificate-data"]) &&
    !(user["client-key"] ?? user["client-key-data"])
  ) {
    yield 'It has a client certificate and no key. Add "client-key" or "client-key-data"';
  }
  const details = (["as-uid", "as-groups", "as-user-extra"] as const).filter(
    (field) => Object.keys(user[field] ?? {}).length > 0,
  );
  if (details.length > 0 && !user.as) yield `It has ${listOf(details.map(quote))} and no "as". Name the user to act as`;
}

function findClashes<Entry>(entry: Entry, pairs: [keyof Entry, keyof Entry][]): string[] {
  return pairs
    .filter(([one, other]) => entry[one] && entry[other])
    .map(([one, other]) => `It has both ${quote(one)} and ${quote(other)}. Remove one`);
}

/** Errors name fields and never their values, since any may be a credential. */
function parseEntry<Entry>(
  title: string,
  schema: z.ZodType<Entry>,
  entry: unknown,
  check: (entry: Entry) => Iterable<string>,
): Entry {
  const { data, error } = schema.safeParse(entry ?? {});
  const problems = error
    ? error.issues.map(({ path, message }) => [path.join("."), message].filter(Boolean).join(": "))
    : [...check(data)];
  if (error || problems.length > 0)
    throw new Unreachable(`The kubeconfig's ${title} cannot be used. ${problems.join(". ")}.`);
  return data;
}
