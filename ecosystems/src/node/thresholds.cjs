// Keeps a coverage threshold from failing a run for the tests that rtrace left out. Each export but
// the first is named for the file that it adapts.
"use strict";

const { writeSync } = require("fs");
const { hasLeftOut } = require("./rtrace.cjs");

let hasSaid = false;

function isSpared() {
  if (!hasLeftOut()) return false;
  if (!hasSaid) writeSync(2, "rtrace: the coverage threshold was not checked, since tests were left out\n");
  return (hasSaid = true);
}

/**
 * @param {any} owner
 * @param {string} name The method that checks.
 * @param {(self: any) => unknown} hasThreshold
 */
function spare(owner, name, hasThreshold = () => true) {
  const plain = owner?.[name];
  if (typeof plain !== "function") return;
  owner[name] = function (/** @type {any[]} */ ...given) {
    return hasThreshold(this) && isSpared() ? Promise.resolve() : plain.apply(this, given);
  };
}

/** `node --test` keeps its thresholds with the root of its tests, and reads them at the end. */
exports.spareNodeTest = () => {
  const hook = require("async_hooks").createHook({
    init(_, type, __, /** @type {any} */ root) {
      if (type !== "Test") return;
      hook.disable();
      process.nextTick(() => {
        for (const name of ["lineCoverage", "branchCoverage", "functionCoverage"]) {
          const threshold = root.config?.[name];
          if (threshold > 0) Object.defineProperty(root.config, name, { get: () => (isSpared() ? 0 : threshold) });
        }
      });
    },
  });
  hook.enable();
};

/** @param {any} exported */
exports["@jest/reporters/build/index.js"] = (exported) =>
  spare(exported.CoverageReporter?.prototype, "_checkThreshold", (it) => it._globalConfig.coverageThreshold);

/** @param {any} exported */
exports["c8/lib/commands/check-coverage.js"] = (exported) => spare(exported, "checkCoverages");

/** @param {any} exported */
exports["nyc/index.js"] = (exported) => spare(exported.prototype, "checkCoverage");
