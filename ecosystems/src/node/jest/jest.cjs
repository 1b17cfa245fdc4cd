// Marks where Jest's test files begin and end, and applies a selection. Each export is named for
// the file of Jest's that it adapts. It gets that file's exports, and may return others.
"use strict";

const { createHash } = require("crypto");
const { existsSync, readdirSync } = require("fs");
const path = require("path");
const { arrange, choose, guarded, idOf, isRecording, mark, withdraw } = require("../rtrace.cjs");
const variables = require("../variables.cjs");
const sources = require("./sources.cjs");
const transforms = require("./transforms.cjs");

/** @typedef {{path: string, config: any, globalConfig: any}} File */

/** @type {{id: string, restore: () => void} | undefined} */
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
  running = { id, restore: withdraw() };
  mark("begin", { kind: "test", id, definition });
  sources.begin(file.path, file.config);
}

/** @param {any} result What Jest made of the file, or nothing if it could not run it. */
function outcomeOf(result) {
  const hasFailed = !result || result.numFailingTests > 0 || result.testExecError || result.leaks;
  // Jest fails a file with no tests once it has this result.
  if (hasFailed || result.testResults?.length === 0) return "failed";
  return result.numPassingTests === 0 ? "skipped" : "passed";
}

/**
 * @param {any} result
 * @param {any} globalConfig
 */
function end(result, globalConfig) {
  if (!running) return;
  variables.settle();
  guarded(sources.end);
  const outcome = outcomeOf(result);
  // With this option, Jest counts each test as passed and runs none.
  const isListed = globalConfig.collectTests && outcome !== "failed";
  mark("end", { kind: "test", id: running.id, outcome: isListed ? "skipped" : outcome, steady: isListed ? "" : "1" });
  running.restore();
  running = undefined;
}

let hasAnnounced = false;

/** @param {boolean} isParent Its exit status is the result, and says how the global tear-down went. */
function announce(isParent) {
  if (hasAnnounced) return;
  hasAnnounced = true;
  mark("runner", { name: "jest", exit: isParent ? "judges" : "" });
  sources.announce();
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
      if (isRecording) transforms.watch(scripts, sources.listener);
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
  sources.watch();
  const installCommonGlobals = (/** @type {any} */ sandbox, /** @type {any[]} */ ...rest) => {
    const result = exported.installCommonGlobals(sandbox, ...rest);
    variables.watch(sandbox.process);
    sources.watchSandbox(sandbox);
    return result;
  };
  return { ...exported, __esModule: true, installCommonGlobals };
};

/** @param {any} exported */
exports["jest-resolve/build/index.js"] = (exported) => {
  if (!isRecording) return;
  const { prototype } = exported.default;
  prototype.resolveModule = new Proxy(prototype.resolveModule, {
    apply: (plain, self, given) => sources.noteImport(given[0], Reflect.apply(plain, self, given)),
  });
};
