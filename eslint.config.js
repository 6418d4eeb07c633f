const js = require("@eslint/js");
const { defineConfig } = require("eslint/config");
const globals = require("globals");
const typescript = require("typescript-eslint");

/** Imports point one way: cli → sandbox, sdk → resources → framework → clients. */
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
  mayNotImport(["sandbox/**"], ["sdk", "cli", "framework"]),
  mayNotImport(["sdk/**"], ["cli", "sandbox"]),
  mayNotImport(["provider/**"], ["sdk", "cli", "sandbox"]),
  mayNotImport(["provider/framework/**"], ["sdk", "cli", "sandbox", "resources"]),
  mayNotImport(["provider/{clients,common}/**"], ["sdk", "cli", "sandbox", "framework", "resources"]),
);
