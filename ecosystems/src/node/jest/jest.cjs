// Marks where Jest's test files begin and end, and applies a selection. Each export is named for
// the file of Jest's that it adapts. It gets that file's exports, and may return others.
"use strict";

const { createHash } = require("crypto");
const fs = require("fs");
const path = require("path");
const { arrange, callers, choose, idOf, isRecording, mark, withdraw } = require("./rtrace.cjs");
const transforms = require("./transforms.cjs");
const variables = require("./variables.cjs");

const { existsSync, readdirSync } = fs;

// Jest reads a source for one runtime, or to show where something failed.
const OF_JEST = /\/(jest-(runtime|runner|message-util|snapshot)|@jest\/[^/]+|source-map-support)\//;

/** @typedef {{path: string, config: any, globalConfig: any}} File */

/**
 * @typedef {object} Running
 * @property {string} id
 * @property {string} file
 * @property {Set<string>} sources What its runtime has loaded.
 * @property {Set<string>} data What those modules have read.
 * @property {Set<string>} kept What something outside the runtime may keep for later files.
 * @property {() => void} restore
 */

/** @type {Running | undefined} */
let running;

/** @param {File} file */
function idOfFile({ path: file, config, globalConfig }) {
  const pattern = globalConfig.testNamePattern;
  const project = config.displayName?.name;
  return idOf(file, [...(project ? [`(${project})`] : []), ...(pattern ? ["-t", pattern] : [])]);
}

/**
 * A digest of the mocks and packages that Jest's search has found. Each can take the place of a
 * module from wherever it lies, so no file access shows that there is a new one.
 * @param {any} found
 */
function definitionOf({ map, mocks, duplicates }) {
  const entries = [map, mocks, duplicates].map((it) => (it ?? []).map((/** @type {unknown} */ entry) => JSON.stringify(entry)).sort());
  return createHash("sha256").update(JSON.stringify(entries)).digest("hex").slice(0, 32);
}

/**
 * @param {File} file
 * @param {string} definition
 */
function begin(file, definition) {
  const id = idOfFile(file);
  const [sources, data, kept] = [new Set([file.path]), new Set(), new Set()];
  running = { id, file: file.path, sources, data, kept, restore: withdraw() };
  mark("begin", { kind: "test", id, definition });
}

/** @param {any} result What Jest made of the file, or nothing if it could not run it. */
function outcomeOf(result) {
  const hasFailed = !result || result.numFailingTests > 0 || result.testExecError || result.leaks;
  // Jest fails a file with no tests once it has this result.
  if (hasFailed || result.testResults?.length === 0) return "failed";
  // A test that was skipped this time may run the next, and then needs other files.
  return result.numPendingTests > 0 || result.numPassingTests === 0 ? "skipped" : "passed";
}

/**
 * @param {any} result
 * @param {any} globalConfig
 */
function end(result, globalConfig) {
  if (!running) return;
  const { id, sources, data, kept } = running;
  const outcome = outcomeOf(result);
  // What Node itself has loaded stays for the next file, and so does a package's description.
  const isFresh = (/** @type {string} */ file) =>
    !(file in require.cache) && !file.includes("/node_modules/") && !file.endsWith(".json");
  const own = [...[...sources].filter(isFresh), ...data].filter((file) => !kept.has(file));
  variables.settle();
  mark("read", { paths: own.join("\0") });
  // With this option, Jest counts each test as passed and runs none.
  mark("end", { kind: "test", id, outcome: globalConfig.collectTests && outcome === "passed" ? "skipped" : outcome });
  running.restore();
  running = undefined;
}

/** @type {import("./transforms.cjs").Listener} */
const listener = {
  load: (file) => void running?.sources.add(file),
  keep(file, mayBeTest) {
    // Only a module that imports a test file by name can depend on it.
    if (mayBeTest && file === running?.file) transforms.rememberTest(file);
    else running?.kept.add(file);
  },
};

/**
 * What a module of the test's own runtime reads goes away with that runtime.
 * @param {any} owner
 * @param {string} name
 */
function watchReads(owner, name) {
  const plain = owner[name];
  /** @this {unknown} */
  function read(/** @type {any[]} */ ...given) {
    if (running && typeof given[0] === "string" && !given[0].includes("\0")) {
      const caller = callers(read, 1)[0]?.getFileName() ?? "";
      const isOwn = running.sources.has(caller) && !(caller in require.cache);
      // `readFileSync` may call `openSync`.
      if (caller === "node:fs") return plain.apply(this, given);
      if (isOwn) running.data.add(path.resolve(given[0]));
      else if (!OF_JEST.test(caller)) running.kept.add(path.resolve(given[0]));
    }
    return plain.apply(this, given);
  }
  owner[name] = Object.defineProperties(read, { name: { value: name }, length: { value: plain.length } });
}

let isWatching = false;

/** Begins before any transformer or `graceful-fs` is loaded, since those hold on to the functions of `fs`. */
function gatherEvidence() {
  if (isWatching || !["files", "functions"].includes(process.env.RTRACE_DETAIL ?? "")) return;
  isWatching = true;
  for (const name of ["readFileSync", "readFile", "createReadStream", "openSync"]) watchReads(fs, name);
  watchReads(fs.promises, "readFile");
}

let hasAnnounced = false;

/** @param {boolean} isParent Its exit status is the result, and says how the global tear-down went. */
function announce(isParent) {
  if (hasAnnounced) return;
  hasAnnounced = true;
  mark("runner", { name: "jest", exit: isParent ? "judges" : "" });
  gatherEvidence();
  if (isWatching) mark("evidence");
}

/**
 * A file in any `__mocks__` folder can replace a module, and no test looks for it.
 * @param {string[]} files
 */
function lookForMocks(files) {
  const folders = new Set(files.map((file) => path.dirname(file)));
  for (const folder of folders) {
    if (folder.includes("/__mocks__")) readdirSync(folder);
    else existsSync(path.join(folder, "__mocks__"));
  }
}

/** @param {any} exported */
exports["jest-haste-map/build/index.js"] = (exported) => {
  const create = exported.default.create;
  let searches = 0;
  exported.default.create = async function (/** @type {any} */ options) {
    const map = await create.call(this, options);
    if (options.cacheDirectory) mark("cache", { folder: path.resolve(options.cacheDirectory) });
    // With this option, what the search reads gives modules their names.
    if (options.hasteImplModulePath) return map;
    const build = map.build;
    map.build = async () => {
      if (searches++ === 0) mark("discover", { except: "node_modules" });
      const found = await build.call(map).finally(() => --searches || mark("end-discover"));
      try {
        lookForMocks([path.join(options.rootDir, "package.json"), ...found.hasteFS.getAllFiles()]);
      } catch (error) {
        mark("gap", { message: `the Jest plugin cannot find the mocks: ${error}` });
      }
      return found;
    };
    return map;
  };
};

/** @param {any} exported */
exports["jest-runner/build/index.js"] = (exported) => {
  const prototype = exported.default.prototype;
  const runTests = prototype.runTests;
  /**
   * @param {any[]} tests
   * @param {any[]} rest
   */
  prototype.runTests = async function (tests, ...rest) {
    const [globalConfig, options] = [this._globalConfig, rest[rest.length - 1]];
    if (running || !globalConfig || !this.on) return runTests.call(this, tests, ...rest);
    announce(true);
    variables.settle();
    const maps = new Set(tests.map((test) => test.context.moduleMap));
    const definitions = new Map([...maps].map((map) => [map, definitionOf(map.toJSON())]));
    const definition = (/** @type {any} */ test) => definitions.get(test.context.moduleMap) ?? "";
    /** @param {any} test */
    const fileOf = (test) => ({ path: test.path, config: test.context.config, globalConfig });
    const runs = choose(tests.map((test) => idOfFile(fileOf(test))), tests.map(definition));
    /** @type {Record<string, (details: any[]) => void>} */
    const listeners = {
      "test-file-start": ([test]) => begin(fileOf(test), definition(test)),
      "test-file-success": ([, result]) => end(result, globalConfig),
      "test-file-failure": () => end(undefined, globalConfig),
    };
    const stops = Object.entries(options.serial ? listeners : {}).map((it) => this.on(...it));
    try {
      const chosen = arrange(tests.filter((_, at) => runs[at]), (test) => idOfFile(fileOf(test)));
      // Jest would start its workers all the same.
      if (chosen.length === 0) return undefined;
      return await runTests.call(this, chosen, ...rest);
    } finally {
      for (const stop of stops) stop();
    }
  };
};

/** @param {any} exported */
exports["jest-runner/build/testWorker.js"] = (exported) => {
  const { setup, worker } = exported;
  const definitions = new Map();
  announce(!require("worker_threads").isMainThread);
  exported.setup = (/** @type {any} */ given) => {
    for (const { config, serializableModuleMap } of given.serializableResolvers) {
      definitions.set(config.id, definitionOf(serializableModuleMap));
    }
    return setup(given);
  };
  exported.worker = async (/** @type {File} */ file) => {
    let result;
    begin(file, definitions.get(file.config.id) ?? "");
    try {
      result = await worker(file);
      return result;
    } finally {
      end(result, file.globalConfig);
    }
  };
};

/**
 * Each test file has a runtime of its own, which reads every module again.
 * @param {any} exported
 */
exports["@jest/transform/build/index.js"] = (exported) => {
  const create = exported.createScriptTransformer;
  const isActive = isRecording || !!process.env.RTRACE_SELECTION;
  const createScriptTransformer = async (/** @type {any[]} */ ...given) => {
    const scripts = await create(...given);
    if (isActive) transforms.keepCold(scripts);
    try {
      if (isRecording) transforms.watch(scripts, listener);
    } catch (error) {
      mark("gap", { message: `the Jest plugin cannot follow the transformers: ${error}` });
    }
    return scripts;
  };
  return { ...exported, __esModule: true, createScriptTransformer };
};

/**
 * Each test file has a copy of the environment.
 * @param {any} exported
 */
exports["jest-util/build/index.js"] = (exported) => {
  if (!isRecording) return exported;
  gatherEvidence();
  const installCommonGlobals = (/** @type {any} */ sandbox, /** @type {any[]} */ ...rest) => {
    const result = exported.installCommonGlobals(sandbox, ...rest);
    variables.watch(sandbox.process);
    return result;
  };
  return { ...exported, __esModule: true, installCommonGlobals };
};
