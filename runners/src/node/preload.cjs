// Loaded by every Node of a run. It serves `node --test`, and waits for Jest.
"use strict";

/** @type {any} */
const Module = require("module");

const JEST = /\/(jest-haste-map|jest-runner|@jest\/transform)\/build\/(index|testWorker)\.js$/;
const FILTER = /^--test-(only|name-pattern|skip-pattern)/;

/** @param {unknown} error */
function stepAside(error) {
  require("./rtrace.cjs").mark("gap", { message: `the Node plugin failed: ${error}` });
}

function waitForJest() {
  const load = Module.prototype.load;
  Module.prototype.load = function (/** @type {string} */ file) {
    const result = load.call(this, file);
    const found = JEST.exec(file);
    try {
      /** @type {Record<string, Function>} */
      const adapters = found ? require("./jest.cjs") : {};
      const adapt = found && adapters[`${found[1]}/${found[2]}`];
      if (adapt) this.exports = adapt(this.exports) || this.exports;
    } catch (error) {
      stepAside(error);
    }
    return result;
  };
}

/** The parent of `node --test` only looks for files, and starts a process for each. */
function serveParent() {
  const { mark } = require("./rtrace.cjs");
  const isolation = /^--(experimental-)?test-isolation(=none|$)/;
  if (process.execArgv.some((word) => isolation.test(word))) return;
  mark("runner", { name: "node" });
  mark("scan", { folder: process.cwd() });
}

function serveFile() {
  const { choose, idOf, mark, report, withdraw } = require("./rtrace.cjs");
  const words = process.execArgv;
  const isFilter = (/** @type {string} */ word, /** @type {number} */ at) =>
    FILTER.test(word) || /^--test-\w+-pattern$/.test(words[at - 1] || "");
  const id = idOf(process.argv[1], words.filter(isFilter));
  if (choose([id])[0]) {
    mark("runner", { name: "node" });
    mark("begin", { kind: "test", id, until: "exit" });
    withdraw();
    process.on("exit", (code) => {
      const outcome = code || process.exitCode ? "failed" : "passed";
      report(`end/id=${encodeURIComponent(id)}/outcome=${outcome}`);
    });
  } else {
    Module.runMain = () => require("node:test").test(id, { skip: "no change affects it" });
  }
}

try {
  if (process.execArgv.includes("--test")) serveParent();
  else if (process.env.NODE_TEST_CONTEXT && process.argv[1]) serveFile();
  else waitForJest();
} catch (error) {
  stepAside(error);
}

// A test may list or count the loaded modules.
for (const file of Object.keys(require.cache)) {
  if (file.startsWith(`${__dirname}/`)) delete require.cache[file];
}
