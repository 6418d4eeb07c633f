import { homedir } from "node:os";
import { delimiter, join, resolve } from "node:path";

/** Whatever could lead a command to the user's own cluster, stacks, cloud account or keys. */
const PERSONAL =
  /^(PULUMI_|KUBECONFIG$|KUBECACHEDIR$|KUBERC$|KUBERNETES_|KUBE_|ETCD(CTL)?_|GOOGLE_|GCLOUD_|GCE_|GCP_|CLOUDSDK_|TPU_|AWS_|AZURE_|ARM_|SSH_AUTH_SOCK$|SSH_AGENT_PID$|XDG_\w+_HOME$)/i;

const LOCAL = "localhost,127.0.0.1,10.77.0.1,10.77.0.0/24";

/** In the environment, so that it also holds where Pulumi has a language host of its own. */
const PLAIN_ERRORS = `--require ${JSON.stringify(join(__dirname, "plain-errors.js"))}`;

export function cacheDirectory(env: NodeJS.ProcessEnv = process.env): string {
  if (env.COMPUTE_FLEET_CACHE) return resolve(env.COMPUTE_FLEET_CACHE);
  const usual = join(homedir(), process.platform === "darwin" ? "Library/Caches" : ".cache");
  return resolve(env.XDG_CACHE_HOME || usual, "compute-fleet");
}

/** The environment of commands in the sandbox at `directory`, apart from what its servers add. */
export function sandboxEnvironment(outside: NodeJS.ProcessEnv, directory: string): NodeJS.ProcessEnv {
  const noProxy = [outside.NO_PROXY ?? outside.no_proxy, LOCAL].filter(Boolean).join(",");
  return {
    // HOME moves, since Google's client finds credentials there, and npm should not notice.
    npm_config_userconfig: outside.NPM_CONFIG_USERCONFIG ?? join(homedir(), ".npmrc"),
    npm_config_cache: outside.NPM_CONFIG_CACHE ?? join(homedir(), ".npm"),
    ...Object.fromEntries(Object.entries(outside).filter(([name]) => !PERSONAL.test(name))),
    HOME: join(directory, "home"),
    PATH: [join(directory, "bin"), outside.PATH].filter(Boolean).join(delimiter),
    NODE_OPTIONS: [outside.NODE_OPTIONS, PLAIN_ERRORS].filter(Boolean).join(" "),
    NO_PROXY: noProxy,
    no_proxy: noProxy,
    KUBECONFIG: join(directory, "kubeconfig"),
    PULUMI_HOME: join(directory, "home", ".pulumi"),
    PULUMI_BACKEND_URL: `file://${join(directory, "state")}`,
    PULUMI_CONFIG_PASSPHRASE: "sandbox",
    PULUMI_SKIP_UPDATE_CHECK: "true",
    PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: "true",
    METADATA_SERVER_DETECTION: "none",
    COMPUTE_FLEET_SANDBOX: directory,
    COMPUTE_FLEET_CACHE: cacheDirectory(outside),
    COMPUTE_FLEET_HOSTS: "[]",
  };
}
