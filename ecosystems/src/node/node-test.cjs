// Serves `node --test`, which starts a process for each file.
"use strict";

/** @type {any} */
const Module = require("module");
const { use, watchLoads } = require("./loads.cjs");
const { choose, detail, guarded, idOf, mark, report, withdraw } = require("./rtrace.cjs");

const FILTER = /^--(test-only|test-(name|skip)-pattern|(experimental-)?test-tag-filter)/;

/** The report comes after the test's own listeners for the exit. */
function followCode() {
  const native = use("./native.cjs");
  native.install();
  const emit = process.emit;
  const value = function (/** @type {any[]} */ ...given) {
    try {
      return Reflect.apply(emit, process, given);
    } finally {
      if (given[0] === "exit") guarded(native.report);
    }
  };
  Object.defineProperty(process, "emit", { value, writable: true, configurable: true });
}

/** The parent of `node --test` looks for files at once, and then starts a process for each. */
function serveParent() {
  const isolation = /^--(experimental-)?test-isolation(=none|$)/;
  if (process.execArgv.some((word) => isolation.test(word))) return;
  mark("runner", { name: "node", exit: "judges" });
  if (detail) use("./files.cjs").watch({});
  if (process.env.RTRACE_SELECTION) use("./thresholds.cjs").spareNodeTest();
  // The user's own preloads come before the search, and the global set-up and reporters after it.
  let scans = 1;
  mark("scan", { folder: process.cwd() });
  const stop = watchLoads(/^/, () => {
    scans++;
    mark("scan");
    return () => void (scans-- > 0 && mark("end-scan"));
  });
  process.nextTick(() => {
    stop();
    for (; scans > 0; scans--) mark("end-scan");
  });
}

/** @param {string[]} words */
function filtersIn(words) {
  const takesValue = (/** @type {string} */ word) => FILTER.test(word) && /^[^=]*(pattern|filter)$/.test(word);
  return words.filter((word, at) => FILTER.test(word) || takesValue(words[at - 1] ?? ""));
}

/** @param {string} preload */
function serveFile(preload) {
  const given = filtersIn(process.execArgv);
  const inherited = filtersIn(process.env.NODE_OPTIONS?.match(/(?:[^ "]|"(?:\\.|[^"])*")+/g) ?? []);
  const id = idOf(process.argv[1], [...given, ...inherited.filter((word) => !given.includes(word))]);
  if (choose([id])[0]) {
    mark("runner", { name: "node" });
    mark("begin", { kind: "test", id, until: "exit" });
    if (detail) followCode();
    withdraw();
    // `fork` hands these on.
    process.execArgv = process.execArgv.filter((word) => word !== `--require=${preload}`);
    process.on("exit", (code) => {
      const outcome = code || process.exitCode ? "failed" : "passed";
      report(`end/id=${encodeURIComponent(id)}/outcome=${outcome}`);
    });
  } else {
    Module.runMain = () => require("node:test").test(id, { skip: "no change affects it" });
  }
}

module.exports = { serveFile, serveParent };
