// Preloaded into the Node processes that tests start. Most of the processor time of a `pulumi` command goes to loading
// dependencies, so this keeps their compiled code and puts off loading the large ones that are seldom called. It
// touches neither the package's own code nor a project that a test installs, which starts just as a user's does.
const { createHash } = require("node:crypto");
const { mkdirSync, readFileSync, renameSync, writeFileSync } = require("node:fs");
const Module = require("node:module");
const { join, resolve, sep } = require("node:path");
const { cachedDataVersionTag } = require("node:v8");
const { Script } = require("node:vm");

const CACHE = process.env.TEST_MODULE_CACHE;
/** The checkout's dependencies, and those of the earlier releases that are kept beside this cache. */
const ROOTS = [resolve(__dirname, "../../node_modules") + sep, join(CACHE ?? "", "../release-")];
/** Pulumi's SDK loads these at once, though few processes call them. */
const DEFERRED = [
  "/@npmcli/arborist/lib/index.js",
  "/@pulumi/pulumi/automation/index.js",
  "/@pulumi/pulumi/typescript-shim.js",
  "/@opentelemetry/exporter-zipkin/build/src/index.js",
  "/@opentelemetry/instrumentation/build/src/index.js",
  "/@opentelemetry/instrumentation-grpc/build/src/index.js",
  "/@opentelemetry/resources/build/src/index.js",
  "/@opentelemetry/sdk-trace-base/build/src/index.js",
  "/@opentelemetry/sdk-trace-node/build/src/index.js",
  // Nothing reads its exports, so it never runs. It would map a stack trace for every Output.
  "/source-map-support/register.js",
];
/** The hand-written files of release 1's Kubernetes client, which are ES modules. */
const KUBERNETES_CLIENT = /@kubernetes\/client-node\/dist\/\w+\.js$/;
/** swc's options for them. They import the whole generated API, which takes a second to load and is never called. */
const lazyImports = {
  jsc: { target: "es2022" },
  module: { type: "commonjs", lazy: { patterns: ["^[^.]", "/gen/"] } },
};

const pathOf = (...key) => join(CACHE, key.reduce((hash, part) => hash.update(part), createHash("sha1")).digest("hex"));

function read(path) {
  try {
    return readFileSync(path);
  } catch {
    return undefined;
  }
}

function keep(path, content) {
  try {
    mkdirSync(CACHE, { recursive: true });
    writeFileSync(`${path}.${process.pid}`, content);
    renameSync(`${path}.${process.pid}`, path);
  } catch {
    // Another user's process cannot write here, and only starts more slowly.
  }
  return content;
}

function toCommonJs(source) {
  const path = pathOf(JSON.stringify(lazyImports), source);
  return String(read(path) ?? keep(path, require("@swc/core").transformSync(source, lazyImports).code));
}

/** Code from V8's cache cannot call `import()`. TypeScript's compiler has those letters only in strings. */
const importsDynamically = (source, filename) => !filename.endsWith("/typescript.js") && /\bimport\(/.test(source);

/** A function that runs the module, or `undefined` if Node has to compile it. */
function compile(source, filename) {
  if (importsDynamically(source, filename)) return undefined;
  const path = pathOf(`${cachedDataVersionTag()} ${filename}`, source);
  const cachedData = read(path);
  let script;
  try {
    script = new Script(Module.wrap(source), { filename, cachedData });
  } catch {
    return undefined;
  }
  return (self, parameters) => {
    script.runInThisContext().apply(self, parameters);
    if (!cachedData || script.cachedDataRejected) keep(path, script.createCachedData());
  };
}

/** Exports that run their module when the first of them is read. */
function defer(module, run) {
  const own = module.exports;
  let loaded;
  const load = () => {
    module.exports = own;
    run();
    return module.exports;
  };
  module.exports = new Proxy({}, { get: (_, name) => name === "__esModule" || (loaded ??= load())[name] });
}

const compileAsUsual = Module.prototype._compile;
Module.prototype._compile = function (source, filename, format) {
  const usual = () => compileAsUsual.call(this, source, filename, format);
  if (!CACHE || !ROOTS.some((root) => filename.startsWith(root))) return usual();
  if (filename.includes("/node_modules/pulumi-compute-fleet/")) return usual();
  if (format === "module" && !KUBERNETES_CLIENT.test(filename)) return usual();
  const run = compile(format === "module" ? toCommonJs(source) : source, filename);
  if (!run) return usual();

  const isDeferred = DEFERRED.some((end) => filename.endsWith(end));
  // Node still makes the module's `require`, and hands it over with the other parameters.
  this.runCompiled = isDeferred ? (...args) => defer(this, () => run(...args)) : run;
  return compileAsUsual.call(this, "module.runCompiled(this, arguments)", filename, "commonjs");
};
