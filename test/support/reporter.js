const { relative } = require("node:path");

/**
 * Ends the run with each file's duration, the longest last, and one line of totals. In CI a skipped test is a failure,
 * unless it only lacks upstream's data.
 */
module.exports = class TotalsReporter {
  onRunComplete(_contexts, run) {
    const durations = run.testResults.map(({ perfStats, testFilePath }) => [perfStats.runtime / 1000, testFilePath]);
    for (const [seconds, path] of durations.sort(([a], [b]) => a - b))
      console.log(`${seconds.toFixed(1).padStart(7)} s  ${relative(".", path)}`);

    const failed = run.numFailedTests + run.numRuntimeErrorTestSuites;
    console.log(`${run.numPassedTests} passed, ${failed} failed, ${run.numPendingTests} skipped`);

    const skipped = run.testResults.filter(
      (file) => file.numPendingTests > 0 && (file.displayName?.name !== "conformance" || process.env.CONFORMANCE_DIR),
    );
    if (process.env.CI && skipped.length > 0) {
      this.error = new Error(
        `CI runs every test, but some were skipped in ${skipped.map((file) => file.testFilePath)}`,
      );
      console.error(this.error.message);
    }
  }

  getLastError() {
    return this.error;
  }
};
