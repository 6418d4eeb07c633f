/* eslint-disable @typescript-eslint/no-require-imports -- Pulumi would serialize an import by value. */
import type * as pulumi from "@pulumi/pulumi";

/**
 * All that is serialized into the state: when the host configures it, it takes on the hooks of whichever release of
 * this package is installed. So an upgrade changes no resource, and yet refresh and destroy run the new code.
 * It is one object, because Pulumi serializes each provider object once. Comments inside it would be stored too.
 */
export const stub = {
  configure(): void {
    Object.assign(this, (require("pulumi-compute-fleet/provider") as { provider: object }).provider);
  },
} as unknown as pulumi.dynamic.ResourceProvider;
