// Reports which pieces of which sources have run. `docs/javascript.md` states the rule.
"use strict";

const coverage = require("./coverage.cjs");
const { isOfTool } = require("./files.cjs");
const maps = require("./maps.cjs");
const { claim, detail } = require("./rtrace.cjs");

const SOURCE = /\.[cm]?[jt]s$|\.[jt]sx$/;

/**
 * @typedef {object} Script
 * @property {string} code What is run, without a runner's wrapper.
 * @property {(counted: import("./coverage.cjs").Counted) => Fit | undefined} fit
 * @property {boolean} [isUnsure] Unless it fits, an unknown compiler may have made it, and read its comments.
 * @property {import("./maps.cjs").Point[]} [points]
 */

/**
 * How one of V8's scripts lies over a source.
 * @typedef {object} Fit
 * @property {number} shift How much a wrapper has put before the code.
 * @property {() => any} [map] Without one, the code is the source.
 * @property {number[]} [lengths] Of the lines that were run, if they are not the code's.
 */

/** @type {Map<string, {scripts: Set<Script>, isShared: boolean, isNew: boolean}>} */
const sources = new Map();
/** @type {Set<string>} The texts of the functions that were turned into strings. */
const printed = new Set();
let counts = false;

/** @param {any} prototype The `Function.prototype` of a realm in which tests run. */
function watchPrinting(prototype) {
  const plain = prototype.toString;
  const { toString } = {
    /** @returns {string} */
    toString() {
      const text = Reflect.apply(plain, /** @type {unknown} */ (this) === toString ? plain : this, []);
      if (!text.endsWith("[native code] }") && !printed.has(text) && !isOfTool(toString)) printed.add(text);
      return text;
    },
  };
  Reflect.defineProperty(prototype, "toString", { value: Object.setPrototypeOf(toString, prototype) });
}

/** Call this before any of the project's code is loaded. */
function install() {
  counts = detail === "functions" && coverage.install();
}

/**
 * A source is about to run.
 * @param {string} file
 * @param {Script} script
 * @param {boolean} isShared It stays loaded for later tests.
 */
function add(file, script, isShared) {
  if (!SOURCE.test(file)) return claim(file, ["text"], isShared);
  const source = sources.get(file) ?? { scripts: new Set(), isShared, isNew: true };
  source.scripts.add(script);
  sources.set(file, { scripts: source.scripts, isShared: isShared || source.isShared, isNew: true });
  if (counts) coverage.follow(file);
}

/**
 * Nothing if any of its functions may have run.
 * @param {string} file
 * @param {Set<Script>} scripts
 * @param {import("./coverage.cjs").Counted} counted
 */
function stretchesOf(file, scripts, counted) {
  for (const script of scripts) {
    const fit = script.fit(counted);
    if (!fit) continue;
    const ranges = [...counted.ranges.values()];
    const lengths = () => fit.lengths ?? maps.lineLengths(script.code);
    const points = fit.map
      ? (script.points ??= maps.pointsOf(fit.map(), file, lengths()))
      : maps.pointsAtEnds(ranges, lengths(), fit.shift);
    return points && maps.stretches(points, ranges, counted.length, fit.shift);
  }
  return undefined;
}

/**
 * Says what has run since the last call.
 * @param {(file: string) => boolean} isExposed Whether code that rtrace cannot read may have its exports.
 * @param {boolean} [mayRunMore] Any function may yet run for this test.
 */
function report(isExposed, mayRunMore = false) {
  if (counts) coverage.read();
  const texts = [...printed];
  printed.clear();
  for (const [file, source] of sources) {
    const { scripts, isShared, isNew } = source;
    const all = coverage.countedOf(file);
    // Where the code that ran is not at hand, any text may have come from it.
    const mayHold = (/** @type {Script} */ it) => texts.some((text) => !it.code || it.code.includes(text));
    if ([...scripts].some(mayHold)) claim(file, ["text"], isShared);
    if (isNew && isExposed(file)) claim(file, ["declarations"], isShared);
    const everything = [...scripts].some((it) => it.isUnsure) ? "text" : "functions";
    if (isNew && (all.length === 0 || mayRunMore)) claim(file, [everything], isShared);
    for (const counted of all.filter((it) => isNew || it.isNew)) {
      counted.isNew = false;
      const stretches = stretchesOf(file, scripts, counted);
      claim(file, [stretches ? "functions" : everything], isShared, stretches);
    }
    source.isNew = false;
    if (!isShared) sources.delete(file);
  }
  if (counts && sources.size === 0) coverage.stop();
}

module.exports = { add, install, report, watchPrinting };
