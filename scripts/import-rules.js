// Which file may import which. The linter enforces it, and docs/architecture.md explains it.
const { posix } = require("node:path");

/** The layers that each layer may import, besides itself. */
const ALLOWED = {
  "provider/common": [],
  "provider/clients": ["provider/common"],
  "provider/framework": ["provider/clients", "provider/common"],
  "provider/dynamic": ["provider/framework", "provider/clients", "provider/common"],
  "provider/resources": ["provider/framework", "provider/clients", "provider/common"],
  "provider/index": ["provider/dynamic", "provider/resources"],
  sandbox: ["provider/clients", "provider/common"],
  sdk: ["provider/resources", "provider/framework", "provider/clients", "provider/common"],
  cli: [
    "sandbox",
    "provider/dynamic",
    "provider/resources",
    "provider/framework",
    "provider/clients",
    "provider/common",
  ],
  testing: [
    "sdk",
    "provider/dynamic",
    "provider/resources",
    "provider/framework",
    "provider/clients",
    "provider/common",
  ],
  scripts: ["sandbox", "provider/resources", "provider/framework", "provider/clients", "provider/common"],
};

/** The files of a resource's folder that may be imported from outside it. */
const ENTRY_FILES = {
  sdk: ["sdk", "sdk-tree"],
  cli: ["cli", "sdk"],
  testing: ["mock"],
  scripts: ["cli", "sdk"],
  "provider/resources": ["index"],
};

const RESOURCE_LIST = "provider/resources/index";

function layerOf(module) {
  return Object.keys(ALLOWED).find((layer) => `${module}/`.startsWith(`${layer}/`));
}

/** The resource's folder, and the path within it. Both are absent for a module that is in none. */
function placeInResource(module) {
  const [, resource, file = "index"] = /^provider\/resources\/(?!index$)([^/]+)(?:\/(.*))?$/.exec(module) ?? [];
  return resource ? { resource, file } : {};
}

/**
 * Why `file` may not import `specifier`, or `undefined` if it may.
 *
 * @param {string} file Relative to the repository, with forward slashes.
 * @param {string} specifier As written in the import.
 */
function whyImportIsForbidden(file, specifier) {
  const importer = file.replace(/\.[jt]s$/, "");
  const from = layerOf(importer);
  if (!from || !specifier.startsWith(".")) return undefined;
  const path = posix.join(posix.dirname(file), specifier).replace(/\/$|\.js$/, "");
  const imported = ["provider", "provider/resources"].includes(path) ? `${path}/index` : path;
  const to = layerOf(imported);
  if (!to) return undefined;
  if (to !== from && !ALLOWED[from].includes(to)) return `${from} may not import ${to}.`;

  const [own, other] = [placeInResource(importer), placeInResource(imported)];
  if (own.resource && imported.startsWith("provider/framework/operations/")) {
    return "A resource may not import the framework's operations, which call it.";
  }
  if (imported === RESOURCE_LIST) {
    return own.resource || from === "sdk" ? "The list of resources loads them all. Import only one." : undefined;
  }
  if (!other.resource || other.resource === own.resource) return undefined;
  if (own.resource) return "A resource may not import another. Move what they share to the framework or a client.";
  const entries = ENTRY_FILES[from] ?? [];
  return entries.includes(other.file)
    ? undefined
    : `${from} may reach a resource only through ${entries.map((entry) => `its ${entry}.ts`).join(", ") || "the list"}.`;
}

module.exports = { whyImportIsForbidden };
