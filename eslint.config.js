const js = require("@eslint/js");
const { defineConfig } = require("eslint/config");
const globals = require("globals");
const { relative, sep } = require("node:path");
const typescript = require("typescript-eslint");
const { whyImportIsForbidden } = require("./scripts/import-rules");

/** Applies the import rules to static imports, re-exports, `import()` and `require()`. */
const layers = {
  meta: { type: "problem", schema: [] },
  create(context) {
    const file = relative(__dirname, context.filename).replaceAll(sep, "/");
    const check = (node) => {
      const why = typeof node?.value === "string" && whyImportIsForbidden(file, node.value);
      if (why) context.report({ node, message: `${why} See docs/architecture.md.` });
    };
    return {
      "ImportDeclaration, ExportNamedDeclaration, ExportAllDeclaration, ImportExpression, TSImportType": (node) =>
        check(node.source),
      "CallExpression[callee.name='require']": (node) => check(node.arguments[0]),
    };
  },
};

module.exports = defineConfig(
  { ignores: ["dist/"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ["**/*.ts"], extends: [typescript.configs.recommended] },
  {
    files: ["{sdk,provider,cli,sandbox,testing,scripts}/**/*.ts"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: { "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }] },
  },
  { files: ["**/*.ts"], rules: { "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true }] } },
  {
    files: ["test/**"],
    languageOptions: { globals: globals.jest },
    rules: { "@typescript-eslint/no-explicit-any": "off" },
  },
  { plugins: { local: { rules: { layers } } }, rules: { "local/layers": "error" } },
);
