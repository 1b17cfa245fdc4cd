// Keeps Jest's transformers from hiding what they read, in a cache on disk or in their own memory.
"use strict";

const { readFileSync } = require("fs");
const path = require("path");
const { isPackage } = require("../files.cjs");
const { inlineMap } = require("../maps.cjs");
const types = require("./types.cjs");

const METHODS = ["getCacheKey", "getCacheKeyAsync", "process", "processAsync"];
/** Babel's plugins that make nothing of comments, types or one function's body in another. */
const PLAIN = /\/node_modules\/(@babel\/|babel-(preset-(jest|current-node-syntax)|plugin-(jest-hoist|istanbul|polyfill-\w+))\/)/;

/**
 * What a transformer makes of a source. `plain` turns code into code, and `checked` also checks
 * types. `whole` may use all of the text, and `kept` may remember it for the next source.
 * @typedef {"plain" | "checked" | "whole" | "kept"} Treatment
 */

/** @typedef {{treatment: Treatment, script: import("../code.cjs").Script, isModule: boolean}} Compiled */

/**
 * @typedef {object} Listener
 * @property {(file: string) => void} load A test's runtime has read this source.
 * @property {(file: string, compiled: Compiled) => void} run It is about to run it.
 * @property {(file: string, mayBeTest: boolean) => boolean} keep A transformer may remember this source.
 *   Returns whether that now counts for all later tests.
 */

/** The test files that a transformer may remember, by the name with which a module imports them. */
const rememberedTests = new Map();
/** @type {Map<string, Treatment>} By project and file. Jest keeps each result for the later tests. */
const treatments = new Map();
/** @type {WeakMap<object, import("../code.cjs").Script>} */
const scriptsOfResults = new WeakMap();

/**
 * @param {string} file
 * @param {string} source
 */
function rereadImportedTests(file, source) {
  for (const [, name] of source.matchAll(/\/([^/"'\n]+?)(?:\.[cm]?[jt]sx?)?["']/g)) {
    for (const test of rememberedTests.get(name) ?? []) {
      try {
        if (test !== file) readFileSync(test);
      } catch {
        // The attempt is on record too.
      }
    }
  }
}

/**
 * @param {string} filename
 * @param {any} options
 */
function hasPlainBabel(filename, { config, transformerConfig }) {
  const cores = Object.keys(require.cache).filter((it) => it.endsWith("/@babel/core/lib/index.js"));
  const own = { ...transformerConfig, cwd: config.cwd, filename, caller: { name: "babel-jest" } };
  delete own.excludeJestPreset;
  try {
    const { plugins, presets } = require(cores[0]).loadPartialConfigSync(own).options;
    return [...plugins, ...presets].every((it) => PLAIN.test(it.file?.resolved ?? ""));
  } catch {
    return false;
  }
}

/**
 * @param {any} transformer
 * @param {string} place Ends with the transformer's path.
 * @param {string} file
 * @param {any} options
 * @returns {Treatment}
 */
function treatmentOf(transformer, place, file, options) {
  if (place.includes("/babel-jest/") && isPackage(file)) return "whole";
  if (place.includes("/babel-jest/")) return hasPlainBabel(file, options) ? "plain" : "whole";
  if (place.includes("/@swc/jest/")) return options.transformerConfig?.jsc?.experimental?.plugins ? "whole" : "plain";
  const settings = place.includes("/ts-jest/") && types.compilerOf(transformer)?.configSet;
  if (!settings) return "kept";
  const others = Object.values(settings.resolvedTransformers).flat().length > 1;
  if (settings.isolatedModules) return others || settings.babelConfig ? "whole" : "plain";
  return others || settings.babelConfig || !/\.[cm]?tsx?$/.test(file) ? "kept" : "checked";
}

/**
 * @param {any} transformer
 * @param {string} place
 * @param {Listener} listener
 */
function watched(transformer, place, listener) {
  /** @type {(name: string) => (source: string, file: string, options: any) => unknown} */
  const method = (name) => (source, file, options) => {
    // Jest's table of this test's sources lets a transformer have any of them with no read.
    const [table, others] = [options.cacheFS ?? {}, new Set()];
    table.get = (/** @type {string} */ other) => (others.add(other), Map.prototype.get.call(table, other));
    /** @type {Treatment} */
    let treatment = "kept";
    try {
      const work = () => transformer[name](source, file, options);
      const result = place.includes("/ts-jest/") ? types.within(transformer, work) : work();
      if (name.startsWith("process")) treatment = treatmentOf(transformer, place, file, options);
      return result;
    } finally {
      delete table.get;
      const isChecker = place.includes("/ts-jest/") && treatmentOf(transformer, place, "a.ts", options) === "checked";
      for (const other of isChecker ? [] : others) if (other !== file) listener.keep(other, false);
      if (name.startsWith("process")) treatments.set(`${options.config.id} ${file}`, treatment);
      if (name.startsWith("process") && treatment === "kept") {
        const { name } = path.parse(file);
        if (!listener.keep(file, true)) rememberedTests.set(name, (rememberedTests.get(name) ?? new Set()).add(file));
        rereadImportedTests(file, source);
      }
    }
  };
  const methods = METHODS.filter((name) => typeof transformer[name] === "function");
  return { canInstrument: transformer.canInstrument, ...Object.fromEntries(methods.map((it) => [it, method(it)])) };
}

/**
 * @param {any} result
 * @param {string} source
 * @param {{input: string, map: unknown}} [instrumented]
 * @returns {import("../code.cjs").Script}
 */
function scriptOf({ code, sourceMapPath }, source, instrumented) {
  const own = instrumented?.input === source && instrumented.map;
  const map = () => own || (sourceMapPath ? JSON.parse(readFileSync(sourceMapPath, "utf8")) : inlineMap(code));
  return {
    code,
    fit({ length, ranges }) {
      // Before version 30, Jest wraps the code in a function that ends so.
      const shift = length === code.length ? 0 : length - code.length - "\n}});".length;
      const isWrapped = shift > 0 && [...ranges.values()].some(([start, end]) => start < shift && end === length - 3);
      return length === code.length || isWrapped ? { shift, map: code === source ? undefined : map } : undefined;
    },
  };
}

/**
 * Jest makes no map as it adds coverage counters to a source that has no transformer. This makes one,
 * and keeps it from Jest, whose stack traces it would change.
 * @param {any} scripts
 */
function mapCounters(scripts) {
  /** @type {Map<string, {input: string, map: unknown}>} */
  const maps = new Map();
  const plain = scripts._instrumentFile?.bind(scripts);
  /** @type {(file: string, input: any, canMap: boolean, options: unknown) => unknown} */
  scripts._instrumentFile = (file, input, canMap, options) => {
    const result = plain(file, input, true, options);
    if (canMap || !result.map || result === input) return result;
    maps.set(file, { input: input.code, map: result.map });
    return { code: result.code.slice(0, result.code.lastIndexOf("\n//# sourceMappingURL=")), map: null };
  };
  return maps;
}

/**
 * @param {any} scripts Jest's `ScriptTransformer`, of which each test file has its own.
 * @param {Listener} listener
 */
function watch(scripts, listener) {
  for (const [place, entry] of scripts._transformCache) {
    entry.transformer = watched(entry.transformer, place, listener);
  }
  const instrumented = mapCounters(scripts);
  for (const name of ["transform", "transformAsync"]) {
    const transform = scripts[name].bind(scripts);
    scripts[name] = (/** @type {string} */ file, /** @type {any} */ options, /** @type {string | undefined} */ source) => {
      // Only a runtime hands over the text.
      if (source === undefined) return transform(file, options);
      listener.load(file);
      const note = (/** @type {any} */ result) => {
        const script = scriptsOfResults.get(result) ?? scriptOf(result, source, instrumented.get(file));
        scriptsOfResults.set(result, script);
        const treatment = treatments.get(`${scripts._config.id} ${file}`) ?? "plain";
        listener.run(file, { treatment, script, isModule: !!options?.supportsStaticESM });
        return result;
      };
      const result = transform(file, options, source);
      return name === "transform" ? note(result) : result.then(note);
    };
  }
}

/**
 * A key of the cache seldom covers all that a transformer reads. So Jest writes the cache under its
 * usual keys, and never reads it.
 * @param {any} scripts
 */
function keepCold(scripts) {
  scripts._config = { ...scripts._config, cache: false };
}

module.exports = { keepCold, watch };
