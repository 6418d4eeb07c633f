// Stands in for pulumi-language-nodejs: a gRPC server that runs the program through the SDK's own runner.
import type * as Grpc from "@grpc/grpc-js";
import type * as Language from "@pulumi/pulumi/proto/language_pb";
import type * as Plugin from "@pulumi/pulumi/proto/plugin_pb";
import { spawn } from "node:child_process";
import { programSdk } from "./sdk";

/** The runner's exit code for an error that it has shown already. */
const ALREADY_REPORTED = 32;

const sdk = programSdk();
const grpc = sdk("@grpc/grpc-js") as typeof Grpc;
const language = sdk("./proto/language_pb") as typeof Language;
const plugin = sdk("./proto/plugin_pb") as typeof Plugin;
const services = sdk("./proto/language_grpc_pb") as { LanguageRuntimeService: Grpc.ServiceDefinition };

/** `runtime.options` of Pulumi.yaml. */
interface RuntimeOptions {
  typescript?: boolean;
  tsconfig?: string;
  nodeargs?: string;
}

function runnerArguments(request: Language.RunRequest): string[] {
  const flags = {
    monitor: request.getMonitorAddress(),
    engine: process.argv.at(-1),
    organization: request.getOrganization(),
    project: request.getProject(),
    "root-directory": request.getInfo()?.getRootDirectory(),
    stack: request.getStack(),
    pwd: request.getPwd(),
    parallel: request.getParallel(),
  };
  return [
    ...Object.entries(flags).flatMap(([name, value]) => (value ? [`--${name}`, String(value)] : [])),
    ...(request.getDryrun() ? ["--dry-run"] : []),
    request.getInfo()?.getEntryPoint() || ".",
    ...request.getArgsList(),
  ];
}

const run: Grpc.handleUnaryCall<Language.RunRequest, Language.RunResponse> = ({ request }, reply) => {
  const struct = request.getInfo()?.getOptions() as { toJavaScript(): RuntimeOptions } | undefined;
  const { typescript = true, tsconfig, nodeargs = "" } = struct?.toJavaScript() ?? {};
  const env = {
    ...process.env,
    PULUMI_NODEJS_TYPESCRIPT: String(typescript),
    PULUMI_NODEJS_TSCONFIG_PATH: tsconfig,
    PULUMI_CONFIG: JSON.stringify(Object.fromEntries(request.toObject().configMap)),
    PULUMI_CONFIG_SECRET_KEYS: JSON.stringify(request.getConfigsecretkeysList()),
  };
  const args = [...nodeargs.split(/\s+/).filter(Boolean), sdk.resolve("./cmd/run"), ...runnerArguments(request)];
  spawn(process.execPath, args, { env, stdio: ["ignore", "inherit", "inherit"] })
    .on("error", (error) => reply(error))
    .on("exit", (code, signal) => {
      const response = new language.RunResponse();
      if (code === ALREADY_REPORTED) response.setBail(true);
      else if (code !== 0) response.setError(`Program exited with ${signal ?? `non-zero exit code: ${code}`}`);
      reply(null, response);
    });
};

const answerWith =
  (Message: new () => unknown): Grpc.handleUnaryCall<unknown, unknown> =>
  (_, reply) =>
    reply(null, new Message());

// A CLI that is killed cannot end its plugins.
const engine = process.ppid;
setInterval(() => process.ppid === engine || process.exit(1), 1000).unref();

const server = new grpc.Server({ "grpc.max_receive_message_length": -1 });
server.addService(services.LanguageRuntimeService, {
  run,
  getPluginInfo: answerWith(plugin.PluginInfo),
  getRequiredPlugins: answerWith(language.GetRequiredPluginsResponse),
});
server.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createInsecure(), (error, port) => {
  if (error) throw error;
  console.log(String(port));
});
