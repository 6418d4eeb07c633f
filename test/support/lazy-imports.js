/** The hand-written files of the Kubernetes client, which are ES modules. */
exports.KUBERNETES_CLIENT = /@kubernetes\/client-node\/dist\/\w+\.js$/;

/** swc's options for them. They import the whole generated API, which takes a second to load and is never called. */
exports.lazyImports = {
  jsc: { target: "es2022" },
  module: { type: "commonjs", lazy: { patterns: ["^[^.]", "/gen/"] } },
};
