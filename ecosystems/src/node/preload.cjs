// Loaded by every Node of a run. It serves `node --test`, and waits for Jest and coverage tools.
"use strict";

/** @type {any} */
const Module = require("module");

const JEST = /\/((?:jest-(?:haste-map|runner|util)|@jest\/transform)\/build\/(?:index|testWorker)\.js)$/;
const COVERAGE = /\/(@jest\/reporters\/build\/index\.js|c8\/lib\/commands\/check-coverage\.js|nyc\/index\.js)$/;
const ADAPTED_FOLDER = /\/(@?jest[-/][^/]+\/build|c8\/lib\/commands|nyc)$/;
const LOADED = Symbol.for(__filename);
const FILTER = /^--(test-only|test-(name|skip)-pattern|(experimental-)?test-tag-filter)/;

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
const { choose, idOf, isRecording, mark, report, withdraw } = use("./rtrace.cjs");

/** @param {() => void} work */
function guarded(work) {
  try {
    work();
  } catch (error) {
    mark("gap", { message: `the Node plugin failed: ${error}` });
  }
}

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
  Module._nodeModulePaths = function (/** @type {string} */ folder) {
    const isWanted = isOn && folders.test(folder) && folder !== __dirname;
    for (const module of isWanted ? Object.values(require.cache) : []) {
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

function waitForRunners() {
  watchLoads(ADAPTED_FOLDER, (module) => {
    const [ofJest, ofCoverage] = [JEST, COVERAGE].map((it) => it.exec(module.filename)?.[1]);
    if (!ofJest && !ofCoverage) return undefined;
    return () => {
      const adapt = ofJest ? use("./jest.cjs")[ofJest] : use("./thresholds.cjs")[ofCoverage ?? ""];
      module.exports = adapt?.(module.exports) || module.exports;
    };
  });
}

/** The parent of `node --test` looks for files at once, and then starts a process for each. */
function serveParent() {
  const isolation = /^--(experimental-)?test-isolation(=none|$)/;
  if (process.execArgv.some((word) => isolation.test(word))) return;
  mark("runner", { name: "node", exit: "judges" });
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

function serveFile() {
  const given = filtersIn(process.execArgv);
  const inherited = filtersIn(process.env.NODE_OPTIONS?.match(/(?:[^ "]|"(?:\\.|[^"])*")+/g) ?? []);
  const id = idOf(process.argv[1], [...given, ...inherited.filter((word) => !given.includes(word))]);
  if (choose([id])[0]) {
    mark("runner", { name: "node" });
    mark("begin", { kind: "test", id, until: "exit" });
    withdraw();
    // `fork` hands these on.
    process.execArgv = process.execArgv.filter((word) => word !== `--require=${__filename}`);
    process.on("exit", (code) => {
      const outcome = code || process.exitCode ? "failed" : "passed";
      report(`end/id=${encodeURIComponent(id)}/outcome=${outcome}`);
    });
  } else {
    Module.runMain = () => require("node:test").test(id, { skip: "no change affects it" });
  }
}

/** Node reads a source even where it has compiled it before, and checks the one against the other. */
function leaveOutCompileCache() {
  const declare = () => {
    const folder = Module.getCompileCacheDir?.();
    if (folder) mark("cache", { folder: require("path").resolve(folder) });
  };
  declare();
  const enable = Module.enableCompileCache;
  if (!enable) return;
  Module.enableCompileCache = function enableCompileCache(/** @type {any[]} */ ...given) {
    const result = enable(...given);
    declare();
    return result;
  };
}

guarded(() => {
  // A newer `node --test` repeats NODE_OPTIONS on its children's command lines.
  if (LOADED in Module) return;
  Object.defineProperty(Module, LOADED, { value: true });
  if (isRecording) leaveOutCompileCache();
  if (process.execArgv.includes("--test")) serveParent();
  else if (process.env.NODE_TEST_CONTEXT && process.argv[1]) serveFile();
  else waitForRunners();
  if (isRecording) use("./variables.cjs").install();
});
