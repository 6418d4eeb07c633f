const js = require("@eslint/js");
const { defineConfig } = require("eslint/config");
const globals = require("globals");
const typescript = require("typescript-eslint");

const RESOURCES = ["machine-pool", "baremetal-machine", "tpu", "queue", "namespace-security"];

/** Imports point one way: cli → sandbox, sdk → resources → lifecycle → clients. */
const mayNotImport = (files, folders) => ({
  files,
  rules: {
    "no-restricted-imports": [
      "error",
      {
        patterns: [
          { regex: `^(\\.\\./)+(provider/)?(${folders.join("|")})(/|$)`, message: "See docs/architecture.md." },
        ],
      },
    ],
  },
});

module.exports = defineConfig(
  { ignores: ["dist/"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ["**/*.ts"], extends: [typescript.configs.recommended] },
  {
    files: ["{sdk,provider,cli,sandbox,scripts}/**/*.ts"],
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
  mayNotImport(["sandbox/**"], ["sdk", "cli", "lifecycle"]),
  mayNotImport(["sdk/**"], ["cli", "sandbox"]),
  mayNotImport(["provider/**"], ["sdk", "cli", "sandbox"]),
  mayNotImport(["provider/lifecycle/**"], ["sdk", "cli", "sandbox", ...RESOURCES]),
  mayNotImport(["provider/{kubernetes,ssh,gcp,nodes,common}/**"], ["sdk", "cli", "sandbox", "lifecycle", ...RESOURCES]),
);
