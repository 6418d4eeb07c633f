const { KUBERNETES_CLIENT, lazyImports } = require("./test/support/lazy-imports");

const MINUTE = 60_000;

const project = (name) => ({
  displayName: name,
  testEnvironment: "node",
  roots: [`<rootDir>/test/${name}`],
  testMatch: ["**/*.test.ts"],
  setupFiles: ["<rootDir>/test/support/environment.ts"],
  transform: { [KUBERNETES_CLIENT.source]: ["@swc/jest", lazyImports], "\\.[jt]s$": ["@swc/jest", { jsc: { target: "es2022" } }] },
  // Jest cannot require ES modules, which the Kubernetes client and three of its dependencies are.
  transformIgnorePatterns: [
    "/node_modules/(?!@kubernetes/client-node|openid-client|oauth4webapi|jose)",
    "<rootDir>/dist/",
  ],
});

module.exports = {
  projects: ["unit", "conformance", "lifecycle", "long"].map(project),
  reporters: ["default", "<rootDir>/test/support/reporter.js"],
  maxWorkers: 2,
  testTimeout: 10 * MINUTE,
};
