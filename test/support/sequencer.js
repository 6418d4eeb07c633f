const { default: DefaultSequencer } = require("@jest/test-sequencer");
const { LONGEST, pathOf } = require("./suites");

function rankOf({ path }) {
  const place = LONGEST.findIndex((name) => path.endsWith(pathOf(name)));
  return place >= 0 ? place : LONGEST.length + Number(path.includes("/test/unit/"));
}

/** The longest files first and the unit tests last. Jest's own order knows durations only from an earlier run. */
module.exports = class Sequencer extends DefaultSequencer {
  sort(tests) {
    return super.sort(tests).sort((a, b) => rankOf(a) - rankOf(b));
  }
};
