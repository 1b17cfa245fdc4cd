// Loads the plugin's own files, and watches others load.
"use strict";

/** @type {any} */
const Module = require("module");

/** @type {Record<string, any>} */
const ownModules = {};

/**
 * Requires one of the plugin's files. A test may list or count the loaded modules, so they hide.
 * @param {string} file
 */
function use(file) {
  Object.assign(require.cache, ownModules);
  const exported = require(file);
  for (const name of Object.keys(require.cache).filter((it) => it.startsWith(`${__dirname}/`))) {
    ownModules[name] = require.cache[name];
    delete require.cache[name];
  }
  return exported;
}

/** @type {typeof import("./rtrace.cjs")} */
const { callers, guarded } = use("./rtrace.cjs");

/**
 * Calls `begin` as a module starts to load, and what that returns once it has. A wrapper around
 * `load` would show in stack traces. Returns a function that stops this.
 * @param {RegExp} folders
 * @param {(module: any) => (() => void) | undefined} begin
 */
function watchLoads(folders, begin) {
  const plain = Module._nodeModulePaths;
  const met = new WeakSet();
  let isOn = true;
  Module._nodeModulePaths = function paths(/** @type {string} */ folder) {
    const isWanted = isOn && folders.test(folder) && !folder.startsWith(__dirname);
    // Jest asks this for each module of each test, and to search the cache every time is slow.
    const isLoad = isWanted && callers(paths, 1)[0]?.getFunctionName() !== "createRequireFromPath";
    for (const module of isLoad ? Object.values(require.cache) : []) {
      if (!module || module.loaded || module.path !== folder || met.has(module)) continue;
      met.add(module);
      const end = begin(module);
      if (!end) continue;
      const set = (/** @type {boolean} */ value) => {
        Object.defineProperty(module, "loaded", { value, writable: true });
        guarded(end);
      };
      Object.defineProperty(module, "loaded", { get: () => false, set });
    }
    return plain.call(this, folder);
  };
  return () => void (isOn = false);
}

module.exports = { use, watchLoads };
