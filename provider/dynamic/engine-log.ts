import { printable } from "../common/text";
import type { Severity } from "../framework/operations/session";
import { titleOf } from "../framework/urn";

export interface Logger {
  say(urn: string, severity: Severity, message: string): void;
  /** Ends a call about `urn`. Resolves once everything said so far is shown. */
  flush(urn: string): Promise<void>;
}

const LOG_TIMEOUT_MS = 5000;
/** The engine numbers the streams of its plugins' output from 1. */
const DATA_STREAM = 1_000_000;

/**
 * Puts messages on the resource's own row. `pulumi.log` cannot, from a hook, so this speaks to the engine whose address
 * the provider process was given. That is no public API, so stdout is the fallback. Notes that are said together
 * become one message, which names the resource once.
 */
export function engineLogger(argv: readonly string[] = process.argv): Logger {
  const address = argv.slice(2).findLast((argument) => /^(127\.0\.0\.1|localhost|\[::1\]):\d+$/.test(argument));
  let sender: Promise<Send> | undefined;
  let queue = Promise.resolve();
  /** The last message, until it is on its way. */
  let waiting: Message | undefined;
  const showsProgress = new Set<string>();

  const enqueue = (message: Message): void => {
    waiting = message;
    queue = queue.then(async () => {
      if (waiting === message) waiting = undefined;
      try {
        if (!address) throw new Error("no engine");
        const send = await (sender ??= connect(address));
        await send(message);
      } catch {
        if (message.text && !message.stream) console.log(`${message.isWarning ? "warning: " : ""}${message.text}`);
      }
    });
  };
  return {
    say(urn, severity, message) {
      const text = message.replaceAll("\r", "").replace(/[^\t\n]+/g, printable);
      if (severity === "data") {
        // The display joins a stream's messages, and drops them all if the first is ephemeral. --json keeps the others.
        enqueue({ urn, text: "", ephemeral: true, stream: DATA_STREAM });
        enqueue({ urn, text: `\n${text}`, stream: DATA_STREAM });
      } else if (severity === "info" && waiting?.urn === urn && waiting.isNote) {
        waiting.text += `\n  ${text.replace(`${titleOf(urn)}: `, "")}`;
      } else {
        if (severity === "progress") showsProgress.add(urn);
        enqueue({
          urn,
          text,
          isNote: severity === "info",
          isWarning: severity === "warn",
          ephemeral: severity === "progress",
        });
      }
    },
    flush(urn) {
      // A row goes on showing its last message, also once it has finished.
      if (showsProgress.delete(urn)) enqueue({ urn, text: "", ephemeral: true });
      return queue;
    },
  };
}

interface Message {
  urn: string;
  text: string;
  isNote?: boolean;
  isWarning?: boolean;
  ephemeral?: boolean;
  stream?: number;
}

type Send = (message: Message) => Promise<void>;

async function connect(address: string): Promise<Send> {
  const grpc = await import("@grpc/grpc-js");
  const { LogRequest, LogSeverity } = await import("@pulumi/pulumi/proto/engine_pb");
  // Pulumi's generated client may belong to another copy of grpc-js than these credentials do.
  const client = new grpc.Client(address, grpc.credentials.createInsecure(), { "grpc.enable_http_proxy": 0 });
  return ({ urn, text, isWarning, ephemeral = false, stream = 0 }) => {
    const request = new LogRequest();
    request.setUrn(urn);
    // The engine takes `<{%…%}>` for a colour, and a template in a script may have that.
    request.setMessage(text.replaceAll("<{%", "<{ %"));
    request.setSeverity(isWarning ? LogSeverity.WARNING : LogSeverity.INFO);
    request.setEphemeral(ephemeral);
    request.setStreamid(stream);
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
