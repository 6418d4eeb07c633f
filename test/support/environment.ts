import { join } from "node:path";
import { cacheDirectory } from "../../sandbox/environment";

// No test may reach a metadata server, or the cluster of whoever runs it.
process.env.METADATA_SERVER_DETECTION = "none";
process.env.KUBECONFIG = "/nonexistent/kubeconfig";

// Tests start thousands of short processes. These settings trade memory and disk for their processor time.
process.env.TEST_MODULE_CACHE = join(cacheDirectory(), "test-modules");
process.env.NODE_OPTIONS = `--require ${JSON.stringify(join(__dirname, "module-cache.js"))}`;
process.env.GOGC = "400";
