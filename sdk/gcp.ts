import * as pulumi from "@pulumi/pulumi";
import { findAmbientProject, isTrue } from "../provider/clients/gcp/access";
import { isPlainObject, type JsonObject } from "../provider/common/json";
import { withInputAt } from "./inputs";

const PROJECT_PATH = ["spec", "projectRef"];

/** Pulumi exports this without declaring it, and `Config` cannot tell. */
const { isConfigSecret } = pulumi.runtime as unknown as { isConfigSecret: (key: string) => boolean };

function withDefault(container: unknown, key: string, value: unknown): unknown {
  if (value === undefined) return container;
  return withInputAt<unknown>(container, [], (given) => {
    if (!given) return { [key]: value };
    return isPlainObject(given) && !given[key] && given[key] !== false ? { ...given, [key]: value } : given;
  });
}

/** A resource with a key or a token of its own is like an explicit provider: the stack's sign-in settings pass it by. */
function withSignInConfig(gcp: unknown, config: pulumi.Config): unknown {
  const read = (key: string): unknown => (isConfigSecret(`gcp:${key}`) ? config.getSecret(key) : config.get(key));
  const delegates = "impersonateServiceAccountDelegates";
  const override = config.get("userProjectOverride");
  const defaults = Object.entries({
    credentials: config.getSecret("credentials"),
    accessToken: config.getSecret("accessToken"),
    impersonateServiceAccount: read("impersonateServiceAccount"),
    [delegates]: isConfigSecret(`gcp:${delegates}`) ? config.getSecretObject(delegates) : config.getObject(delegates),
    billingProject: read("billingProject"),
    userProjectOverride: override ? isTrue(override) : undefined,
  }).filter(([, value]) => value !== undefined);
  if (defaults.length === 0) return gcp;
  return withInputAt<unknown>(gcp, [], (given) =>
    isPlainObject(given) && (given.credentials || given.accessToken)
      ? given
      : defaults.reduce((soFar, [key, value]) => withDefault(soFar, key, value), given),
  );
}

/** A TPU's arguments with the `gcp:` stack config, which hooks cannot see, and the shell's project as their defaults. */
export function withGcpConfig(args: object | undefined): JsonObject {
  const { spec, gcp, ...rest }: JsonObject = { ...args };
  const config = new pulumi.Config("gcp");
  const configured = isConfigSecret("gcp:project") ? config.getSecret("project") : config.get("project");
  const project = configured || findAmbientProject(process.env);
  return {
    ...rest,
    spec: withDefault(spec, "projectRef", project ? { external: project } : undefined),
    gcp: withSignInConfig(gcp, config),
    ambientPaths: configured ? undefined : withInputAt(spec, ["projectRef"], (given) => (given ? [] : [PROJECT_PATH])),
  };
}
