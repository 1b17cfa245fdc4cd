// Marks where Mocha's test files begin and end, and applies a selection. The files of one process
// share their modules, so each has the floor.
"use strict";

const path = require("path");
const native = require("../native.cjs");
const { choose, detail, guarded, idOf, mark, withdraw } = require("../rtrace.cjs");
const variables = require("../variables.cjs");

let [followsCode, isRunning, hasAnnounced] = [false, false, false];

exports.install = () => {
  followsCode = !!detail;
  if (followsCode) native.install();
};

/**
 * @param {string} verb
 * @param {Record<string, string>} fields
 */
function markAfterReport(verb, fields) {
  variables.settle();
  if (followsCode) guarded(native.report);
  mark(verb, fields);
}

/**
 * @param {string} file
 * @param {any} options
 */
function idOfFile(file, { grep, invert }) {
  return idOf(path.resolve(file), [...(grep ? ["--grep", String(grep)] : []), ...(grep && invert ? ["--invert"] : [])]);
}

/**
 * Every file is loaded, since any may add hooks for all.
 * @param {any} runner
 * @param {any} options
 */
function leaveOut(runner, options) {
  const root = runner.suite;
  const files = [...new Set([...root.tests, ...root.suites].map((it) => it.file))];
  const runs = choose(files.map((file) => idOfFile(file, options)));
  if (!runs.includes(false)) return;
  const kept = new Set(files.filter((_, at) => runs[at]));
  for (const kind of ["tests", "suites"]) root[kind] = root[kind].filter((/** @type {any} */ it) => kept.has(it.file));
  runner.total = runner.grepTotal(root);
  runner._opts.failZero = false;
}

/**
 * @param {any} runner
 * @param {any} options
 */
function follow(runner, options) {
  const root = runner.suite;
  /** @type {{file: string, outcome: string} | undefined} */
  let open;
  const ended = new Set();
  const end = () => {
    if (!open) return;
    const outcome = options.dryRun ? "unknown" : open.outcome;
    markAfterReport("end", { kind: "test", id: idOfFile(open.file, options), outcome });
    ended.add(open.file);
    open = undefined;
  };
  const begin = (/** @type {any} */ { file, parent }) => {
    if (parent !== root || file === open?.file) return;
    end();
    markAfterReport("begin", { kind: "test", id: idOfFile(file, options) });
    open = { file, outcome: "passed" };
  };
  const blamed = new Map();
  /** @type {Record<string, (...given: any[]) => void>} */
  const listeners = {
    suite: begin,
    test: begin,
    pending: begin,
    hook: (hook) => void (hook.parent === root && hook.title.startsWith('"after all"') && end()),
    fail(test, error) {
      if (open) open.outcome = "failed";
      if (test.file && test.file !== open?.file) blamed.set(test.file, "failed");
      // Any earlier file may have left the cause behind. And the rest of one may now never run.
      const stops = options.bail || test.parent === root;
      for (const file of error?.uncaught || stops ? ended : []) blamed.set(file, blamed.get(file) ?? "unknown");
    },
    end() {
      end();
      for (const [file, outcome] of blamed) {
        open = { file, outcome };
        mark("begin", { kind: "test", id: idOfFile(file, options) });
        end();
      }
      markAfterReport("end", { kind: "module", id: "root hooks" });
      restore();
    },
  };
  // What runs between and after the files counts for them all.
  markAfterReport("begin", { kind: "module", id: "root hooks" });
  const restore = withdraw();
  for (const [event, listener] of Object.entries(listeners)) {
    runner.prependListener(event, (/** @type {any[]} */ ...given) => guarded(() => listener(...given)));
  }
}

/** @param {any} options */
function announce(options) {
  if (!hasAnnounced) mark("runner", { name: "mocha", exit: options.isWorker ? "" : "judges" });
  hasAnnounced = true;
}

/** @param {any} Mocha */
exports["mocha/lib/mocha"] = (Mocha) => {
  const { parallelMode, run } = Mocha.prototype;
  let isSearching = false;
  // In series a new file can change any other, so there the search counts.
  Mocha.prototype.parallelMode = function (/** @type {any[]} */ ...given) {
    const result = parallelMode.apply(this, given);
    if (this.options.parallel && followsCode && !isSearching && !isRunning) mark("scan", { folder: process.cwd() });
    isSearching ||= this.options.parallel;
    return result;
  };
  Mocha.prototype.run = function (/** @type {any[]} */ ...given) {
    const { options } = this;
    // A Mocha that a test starts is part of that test.
    if (isRunning) return run.apply(this, given);
    if (options.parallel) {
      guarded(() => {
        mark("end-scan");
        announce(options);
        const runs = choose(this.files.map((/** @type {string} */ file) => idOfFile(file, options)));
        this.files = this.files.filter((/** @type {string} */ _, /** @type {number} */ at) => runs[at]);
      });
      return run.apply(this, given);
    }
    const [Runner, mocha] = [this._runnerClass, this];
    this._runnerClass = function (/** @type {any[]} */ ...parts) {
      mocha._runnerClass = Runner;
      const runner = new Runner(...parts);
      // By now `only` has had its effect.
      const start = () => {
        if (![...runner.suite.tests, ...runner.suite.suites].every((it) => it.file)) return;
        isRunning = true;
        runner.prependListener("end", () => (isRunning = false));
        announce(options);
        if (runner.suite.hasOnly()) mark("deselected", { name: "mocha" });
        if (!options.isWorker) leaveOut(runner, options);
        follow(runner, options);
      };
      return runner.once("start", () => guarded(start));
    };
    return run.apply(this, given);
  };
};
