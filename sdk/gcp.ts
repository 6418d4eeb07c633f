import * as pulumi from "@pulumi/pulumi";
import { isPlainObject, type JsonObject } from "../provider/common/json";
import { withInputAt } from "./inputs";

function withDefault(container: unknown, key: string, value: unknown): unknown {
  if (value === undefined) return container;
  return withInputAt<unknown>(container, [], (given) => {
    if (!given) return { [key]: value };
    return isPlainObject(given) && !given[key] ? { ...given, [key]: value } : given;
  });
}

/** A TPU's arguments with the `gcp:` stack config, which hooks cannot see, as their defaults. */
export function withGcpConfig(args: object | undefined): JsonObject {
  const { spec, gcp, ...rest }: JsonObject = { ...args };
  const config = new pulumi.Config("gcp");
  const project = config.get("project");
  return {
    ...rest,
    spec: withDefault(spec, "projectRef", project ? { external: project } : undefined),
    gcp: withDefault(gcp, "credentials", config.getSecret("credentials")),
  };
}
