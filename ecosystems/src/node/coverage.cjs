// Asks V8 which functions have run. A thread has one set of counters, so where the user's own
// coverage runs, this only reads them, just before that clears them.
"use strict";

const { fileURLToPath } = require("url");

/**
 * @typedef {object} Counted
 * @property {number} length
 * @property {Map<string, import("./maps.cjs").Range>} ranges
 * @property {boolean} isNew It has changed since it was last reported.
 */

/** @type {Map<string, Map<string, Counted>>} By file, and then by V8's number for a script. */
const files = new Map();
/** @type {any} */
let session;
/** @type {Function} */
let plainPost;
/** @type {unknown} Whoever else has turned the counters on. */
let owner = process.env.NODE_V8_COVERAGE;
let [isOn, isConnected] = [false, false];

/**
 * @param {string} method
 * @param {object} [options]
 * @returns {any}
 */
function ask(method, options) {
  let answer;
  plainPost.call(session, `Profiler.${method}`, options, (/** @type {unknown} */ _, /** @type {unknown} */ it) => (answer = it));
  return answer;
}

/** Counting calls would turn the optimiser off. Each start clears what has run. */
function start() {
  ask("enable");
  ask("startPreciseCoverage", { callCount: false, detailed: false });
}

function read() {
  if (!isOn) return;
  for (const { url, scriptId, functions } of ask(owner ? "getBestEffortCoverage" : "takePreciseCoverage").result) {
    const scripts = files.get(url.startsWith("file:///") ? fileURLToPath(url) : url);
    if (!scripts) continue;
    const counted = scripts.get(scriptId) ?? { length: 0, ranges: new Map(), isNew: true };
    scripts.set(scriptId, counted);
    for (const { functionName, ranges } of functions) {
      const [{ startOffset, endOffset, count }] = ranges;
      // What V8 makes of a class's fields has no text of its own.
      if (count === 0 && functionName.startsWith("<")) continue;
      const key = `${startOffset} ${endOffset}`;
      const known = counted.ranges.get(key);
      if (known && (known[2] || count === 0)) continue;
      counted.ranges.set(key, [startOffset, endOffset, count > 0]);
      counted.isNew = true;
      if (startOffset === 0 && count > 0) counted.length = Math.max(counted.length, endOffset);
    }
  }
}

/**
 * @param {any} object
 * @param {string} name
 * @param {(self: unknown, first: unknown) => (() => void) | void} before Returns what to do afterwards.
 */
function around(object, name, before) {
  object[name] = new Proxy(object[name], {
    apply(plain, self, given) {
      const after = before(self, given[0]);
      const result = Reflect.apply(plain, self, given);
      after?.();
      return result;
    },
  });
}

/** Call this before any other code can use the inspector. Returns whether this Node has one. */
function install() {
  if (!process.features.inspector || /** @type {any} */ (process).permission) return false;
  const { Session } = require("inspector");
  plainPost = Session.prototype.post;
  const profilers = new Set();
  const release = () => {
    owner = undefined;
    if (isOn) start();
  };
  around(Session.prototype, "post", (other, method) => {
    if (method === "Profiler.enable") profilers.add(other);
    if (!/^Profiler\.(\w+PreciseCoverage|disable)$/.test(String(method))) return undefined;
    read();
    if (method === "Profiler.startPreciseCoverage") owner = other;
    return /stop|disable/.test(String(method)) ? release : undefined;
  });
  // To close a session that has used the profiler turns the counters off.
  around(Session.prototype, "disconnect", (other) => (profilers.delete(other) ? (read(), release) : undefined));
  if (owner) {
    around(require("v8"), "takeCoverage", read);
    around(require("v8"), "stopCoverage", () => (read(), release));
  }
  session = new Session();
  return true;
}

/**
 * Call this before the file's code runs.
 * @param {string} file
 */
function follow(file) {
  if (!isOn) {
    if (!isConnected) session.connect();
    isConnected = true;
    if (!owner) start();
  }
  isOn = true;
  if (!files.has(file)) files.set(file, new Map());
}

/** Forgets all scripts. While V8 counts, it keeps each from being freed, with all that it refers to. */
function stop() {
  // A function that was optimised meanwhile is not counted again, so what others count must be kept.
  if (owner) return;
  if (isOn) ask("stopPreciseCoverage");
  isOn = false;
  files.clear();
}

/** @param {string} file */
function countedOf(file) {
  return [...(files.get(file)?.values() ?? [])];
}

module.exports = { countedOf, follow, install, read, stop };
