import * as pulumi from "@pulumi/pulumi";

/** A mistake in the program, shown without a stack trace. */
export function programError(message: string): Error {
  return Object.assign(new pulumi.RunError(message), { stack: message });
}
