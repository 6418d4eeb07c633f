import * as pulumi from "@pulumi/pulumi";
import { isPlainObject, type JsonObject } from "../provider/common/json";
import { withInputAt } from "./inputs";

/** Pulumi exports this without declaring it, and `Config` cannot tell. */
const { isConfigSecret } = pulumi.runtime as unknown as { isConfigSecret: (key: string) => boolean };

function withDefault(container: unknown, key: string, value: unknown): unknown {
  if (value === undefined) return container;
  return withInputAt<unknown>(container, [], (given) => {
    if (!given) return { [key]: value };
    return isPlainObject(given) && !given[key] ? { ...given, [key]: value } : given;
  });
}

/** Adds the names of the sign-in settings that direct mode has to refuse. A resource's own key outranks them. */
function withUnsupportedConfig(gcp: unknown, config: pulumi.Config): unknown {
  const keys = ["accessToken", "impersonateServiceAccount"].filter((key) => config.get(key));
  if (keys.length === 0) return gcp;
  const names = keys.map((key) => `gcp:${key}`);
  return withInputAt<unknown>(gcp, [], (given) =>
    isPlainObject(given) && given.credentials ? given : withDefault(given, "unsupportedConfig", names),
  );
}

/** A TPU's arguments with the `gcp:` stack config, which hooks cannot see, as their defaults. */
export function withGcpConfig(args: object | undefined): JsonObject {
  const { spec, gcp, ...rest }: JsonObject = { ...args };
  const config = new pulumi.Config("gcp");
  const project = isConfigSecret("gcp:project") ? config.getSecret("project") : config.get("project");
  return {
    ...rest,
    spec: withDefault(spec, "projectRef", project ? { external: project } : undefined),
    gcp: withDefault(withUnsupportedConfig(gcp, config), "credentials", config.getSecret("credentials")),
  };
}
