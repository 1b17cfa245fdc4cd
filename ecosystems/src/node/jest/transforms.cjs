// Keeps Jest's transformers from hiding what they read, in a cache on disk or in their own memory.
"use strict";

const { readFileSync } = require("fs");
const path = require("path");

// These turn one source into code, and keep nothing of it for the next.
const FORGETFUL = /\/(babel-jest|@swc\/jest)\//;
const METHODS = ["getCacheKey", "getCacheKeyAsync", "process", "processAsync"];

/**
 * @typedef {object} Listener
 * @property {(file: string) => void} load A test's runtime has read this source.
 * @property {(file: string, mayBeTest: boolean) => void} keep A transformer may remember this source.
 */

/** The test files that a transformer may remember, by the name with which a module imports them. */
const rememberedTests = new Map();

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

/** @param {string} file */
function rememberTest(file) {
  const { name } = path.parse(file);
  rememberedTests.set(name, (rememberedTests.get(name) ?? new Set()).add(file));
}

/**
 * @param {any} transformer
 * @param {string} place Ends with the transformer's path.
 * @param {Listener} listener
 */
function watched(transformer, place, listener) {
  const isIsolated = () => place.includes("/ts-jest/") && transformer._compiler?.configSet?.isolatedModules;
  /** @type {(name: string) => (source: string, file: string, options: any) => unknown} */
  const method = (name) => (source, file, options) => {
    // Jest's table of this test's sources lets a transformer have any of them with no read.
    const table = options.cacheFS ?? {};
    table.get = (/** @type {string} */ other) => {
      if (other !== file) listener.keep(other, false);
      return Map.prototype.get.call(table, other);
    };
    try {
      return transformer[name](source, file, options);
    } finally {
      delete table.get;
      if (name.startsWith("process") && !FORGETFUL.test(place) && !isIsolated()) {
        listener.keep(file, true);
        rereadImportedTests(file, source);
      }
    }
  };
  const methods = METHODS.filter((name) => typeof transformer[name] === "function");
  return { canInstrument: transformer.canInstrument, ...Object.fromEntries(methods.map((it) => [it, method(it)])) };
}

/**
 * @param {any} scripts Jest's `ScriptTransformer`, of which each test file has its own.
 * @param {Listener} listener
 */
function watch(scripts, listener) {
  for (const [place, entry] of scripts._transformCache) {
    entry.transformer = watched(entry.transformer, place, listener);
  }
  for (const name of ["transform", "transformAsync"]) {
    const transform = scripts[name].bind(scripts);
    scripts[name] = (/** @type {any[]} */ ...given) => {
      // Only a runtime hands over the text.
      if (given[2] !== undefined) listener.load(given[0]);
      return transform(...given);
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

module.exports = { keepCold, rememberTest, watch };
