// What each of Jest's test files has loaded, read and run. Each has a runtime of its own.
"use strict";

const code = require("../code.cjs");
const files = require("../files.cjs");
const { claim, detail, mark } = require("../rtrace.cjs");
const children = require("./children.cjs");
const types = require("./types.cjs");

/** These read a source for one runtime. */
const LOADER = /\/node_modules\/jest-(runtime|runner)\//;
/** These also show where something failed. */
const OF_JEST = /\/(jest-(runtime|runner|message-util|snapshot)|@jest\/[^/]+|source-map-support)\//;
/** These seek only the comment that names a source map, which counts as code. */
const MAPPER = /\/node_modules\/(source-map-support|@jest\/source-map)\//;
const CHECKER = /\/node_modules\/typescript\/lib\//;

/**
 * @typedef {object} Running
 * @property {string} file
 * @property {boolean} counts Whether V8 may count its functions.
 * @property {Set<string>} sources What its runtime has loaded.
 * @property {Set<string>} unclaimed What its runtime has read, and no transformer has seen.
 * @property {Set<string>} data What its modules have read.
 * @property {Set<string>} kept What something outside the runtime may keep for later files.
 * @property {Map<string, boolean>} imports For each module, whether only the project has asked for it.
 * @property {boolean} [sharesChildren] Code outside its runtime has started a process.
 */

/** @type {Running | undefined} */
let running;
let isWatching = false;

/** @param {() => NodeJS.CallSite[]} caller */
const nameOf = (caller) => caller()[0]?.getFileName() ?? "";

/** @param {string} file */
const isInRuntime = (file) => !!running?.sources.has(file) && !(file in require.cache);

/** Call this before any transformer or `graceful-fs` is loaded. */
function watch() {
  if (isWatching || !detail) return;
  isWatching = true;
  code.install();
  children.watch((caller) => {
    if (running && !isInRuntime(caller)) running.sharesChildren = true;
  });
  files.watch({
    isLoader(file, caller) {
      if (running?.sources.has(file) && MAPPER.test(nameOf(caller))) return true;
      if (running && LOADER.test(nameOf(caller))) return !!running.unclaimed.add(file);
      return !!running && CHECKER.test(nameOf(caller)) && types.noteRead(file);
    },
    isOwn(file, caller) {
      if (!running) return false;
      const isOwn = isInRuntime(nameOf(caller));
      if (isOwn) running.data.add(file);
      else if (!OF_JEST.test(nameOf(caller))) running.kept.add(file);
      return isOwn;
    },
  });
}

function announce() {
  watch();
  if (isWatching) mark("evidence");
}

/** @param {any} sandbox */
function watchSandbox(sandbox) {
  if (isWatching) code.watchPrinting(sandbox.Function.prototype);
}

/**
 * @param {string} from
 * @param {string} file
 */
function noteImport(from, file) {
  running?.imports.set(file, running.imports.get(file) !== false && !files.isPackage(from));
  return file;
}

/**
 * @param {string} file
 * @param {any} config
 */
function begin(file, config) {
  const [sources, unclaimed, data, kept] = [new Set([file]), new Set(), new Set(), new Set()];
  // The counters would keep a runtime from being freed.
  running = { file, counts: !config.detectLeaks, sources, unclaimed, data, kept, imports: new Map() };
}

function end() {
  const ended = running;
  running = undefined;
  if (!ended || !isWatching) return;
  const { file, sources, unclaimed, data, kept, imports } = ended;
  for (const source of unclaimed) claim(source, ["text"], false);
  types.report(file, sources);
  code.report((source) => !imports.get(source));
  // What Node itself has loaded stays for the next file, and so does a package's description.
  const isFresh = (/** @type {string} */ it) => files.isPackage(it) && !(it in require.cache) && !it.endsWith(".json");
  const own = [...[...sources].filter(isFresh), ...data].filter((it) => !kept.has(it));
  mark("read", { paths: own.join("\0") });
  if (!ended.sharesChildren) mark("spawned");
}

/** @type {import("./transforms.cjs").Listener} */
const listener = {
  load: (file) => void running?.sources.add(file),
  run(file, { treatment, script, isModule }) {
    if (!running || !isWatching || files.isPackage(file)) return;
    running.unclaimed.delete(file);
    if (treatment === "checked") return types.noteRun(file);
    if (treatment !== "plain" || !running.counts) return claim(file, ["text"], false);
    // To link it, every name that it imports must exist.
    if (isModule) running.imports.set(file, false);
    code.add(file, script, false);
  },
  keep(file, mayBeTest) {
    // Only a module that imports a test file by name can depend on it.
    if (!running || (mayBeTest && file === running.file)) return false;
    running.kept.add(file);
    if (isWatching && !files.isPackage(file)) claim(file, ["text"], true);
    return true;
  },
};

module.exports = { announce, begin, end, listener, noteImport, watch, watchSandbox };
