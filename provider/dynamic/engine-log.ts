import type { Severity } from "../framework/operations/session";

export interface Logger {
  say(urn: string, severity: Severity, message: string): void;
  /** Resolves once everything said so far is shown. */
  flush(): Promise<void>;
}

const LOG_TIMEOUT_MS = 5000;

/**
 * Puts messages on the resource's own row. `pulumi.log` cannot, from a hook, so this speaks to the engine whose address
 * the provider process was given. That is no public API, so stdout is the fallback.
 */
export function engineLogger(argv: readonly string[] = process.argv): Logger {
  const address = argv.slice(2).findLast((argument) => /^(127\.0\.0\.1|localhost|\[::1\]):\d+$/.test(argument));
  let sender: Promise<Send> | undefined;
  let queue = Promise.resolve();
  return {
    say(urn, severity, message) {
      queue = queue.then(async () => {
        try {
          if (!address) throw new Error("no engine");
          sender ??= connect(address);
          await (
            await sender
          )(urn, severity, message);
        } catch {
          console.log(severity === "warn" ? `warning: ${message}` : message);
        }
      });
    },
    flush: () => queue,
  };
}

type Send = (urn: string, severity: Severity, message: string) => Promise<void>;

async function connect(address: string): Promise<Send> {
  const grpc = await import("@grpc/grpc-js");
  const { LogRequest, LogSeverity } = await import("@pulumi/pulumi/proto/engine_pb");
  // Pulumi's generated client may belong to another copy of grpc-js than these credentials do.
  const client = new grpc.Client(address, grpc.credentials.createInsecure(), { "grpc.enable_http_proxy": 0 });
  return (urn, severity, message) => {
    const request = new LogRequest();
    request.setUrn(urn);
    request.setMessage(message);
    request.setSeverity(severity === "warn" ? LogSeverity.WARNING : LogSeverity.INFO);
    request.setEphemeral(severity === "progress");
    const bytes = Buffer.from(request.serializeBinary());
    const asIs = (buffer: Buffer): Buffer => buffer;
    return new Promise((resolve, reject) => {
      const options = { deadline: Date.now() + LOG_TIMEOUT_MS };
      client.makeUnaryRequest("/pulumirpc.Engine/Log", asIs, asIs, bytes, options, (error) =>
        error ? reject(error) : resolve(),
      );
    });
  };
}
