import { TpuError } from "./errors";

const API_HOST = "tpu.googleapis.com";
/** The variables hold for every later channel of the process, such as the one to Pulumi's engine. */
const LOOPBACK = ["localhost", "127.0.0.1", "::1"];

/**
 * The variables that make gRPC follow `HTTPS_PROXY` and `NO_PROXY`, as the requests for tokens do. By itself it reads
 * only the lower-case ones, knows no `*`, and takes an empty entry to exempt every host.
 */
export function grpcProxyVariables(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const variable = ["grpc_proxy", "HTTPS_PROXY", "https_proxy"].find((name) => env[name]);
  if (!variable) return {};
  const exempt = (env.no_grpc_proxy || env.NO_PROXY || env.no_proxy || "")
    .split(/[\s,]+/)
    .filter(Boolean)
    .map((host) => (host === "*" ? API_HOST : host.replace(/^\*/, "")));
  if (!/^http:\/\//i.test(env[variable] ?? "") && !exempt.some((suffix) => API_HOST.endsWith(suffix))) {
    // The value may hold a password.
    throw new TpuError(
      `${variable} does not begin with http://, and gRPC can use no other proxy. Correct it, or add ${API_HOST} to NO_PROXY.`,
      "other",
    );
  }
  return { grpc_proxy: env[variable], no_grpc_proxy: [...new Set([...exempt, ...LOOPBACK])].join(",") };
}
