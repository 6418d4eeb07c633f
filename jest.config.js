const { availableParallelism, totalmem } = require("node:os");
const { QUICK, pathOf } = require("./test/support/suites");

const MINUTE = 60_000;
const GIB = 2 ** 30;

const project = (name, more) => ({
  displayName: name,
  testEnvironment: "node",
  roots: [`<rootDir>/test/${name}`],
  testMatch: ["**/*.test.ts"],
  setupFiles: ["<rootDir>/test/support/environment.ts"],
  transform: { "\\.[jt]s$": ["@swc/jest", { jsc: { target: "es2022" } }] },
  transformIgnorePatterns: ["/node_modules/", "<rootDir>/dist/"],
  ...more,
});

const quick = QUICK.map(pathOf);

module.exports = {
  projects: [
    project("unit"),
    project("quick", { roots: ["<rootDir>/test/lifecycle"], testMatch: quick.map((path) => `**${path}`) }),
    project("lifecycle", { testPathIgnorePatterns: quick }),
    project("conformance"),
    project("kai"),
    project("long"),
  ],
  reporters: ["default", "<rootDir>/test/support/reporter.js"],
  testSequencer: "<rootDir>/test/support/sequencer.js",
  // One more worker than cores, since tests spend much of their time waiting. Each may hold a lab of up to five hosts,
  // whose memory and inotify instances set the limits.
  maxWorkers: Math.max(1, Math.min(availableParallelism() + 1, Math.floor(totalmem() / (2.5 * GIB)), 6)),
  testTimeout: 10 * MINUTE,
};
