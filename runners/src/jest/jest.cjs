// Marks where Jest's test files begin and end, and applies a selection. Each export is named for
// the file of Jest's that it adapts. It gets that file's exports, and may return others.
"use strict";

const fs = require("fs");
const path = require("path");
const { arrange, choose, idOf, mark, withdraw } = require("./rtrace.cjs");

const { existsSync, readdirSync } = fs;

/** @typedef {{path: string, config: any, globalConfig: any}} File */

/** @type {{id: string, sources: Set<string>, data: Set<string>, restore: () => void} | undefined} */
let running;

/** @param {File} file */
function idOfFile({ path: file, config, globalConfig }) {
  const pattern = globalConfig.testNamePattern;
  const project = config.displayName?.name;
  return idOf(file, [...(project ? [`(${project})`] : []), ...(pattern ? ["-t", pattern] : [])]);
}

/** @param {File} file */
function begin(file) {
  running = { id: idOfFile(file), sources: new Set([file.path]), data: new Set(), restore: withdraw() };
  mark("begin", { kind: "test", id: running.id });
}

/** @param {any} result What Jest made of the file, or nothing if it could not run it. */
function end(result) {
  if (!running) return;
  const failed = !result || result.numFailingTests > 0 || result.testExecError;
  // A test that was skipped this time may run the next, and then needs other files.
  const outcome = failed ? "failed" : result.numPendingTests > 0 ? "skipped" : "passed";
  // What Node itself has loaded stays for the next file, and so does a package's description.
  const isFresh = (/** @type {string} */ file) =>
    !(file in require.cache) && !file.includes("/node_modules/") && !file.endsWith(".json");
  mark("read", { paths: [...[...running.sources].filter(isFresh), ...running.data].join("\0") });
  mark("end", { kind: "test", id: running.id, outcome });
  running.restore();
  running = undefined;
}

/** @param {Function} callee */
function fileOfCaller(callee) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  /** @type {any} */
  const trace = {};
  Object.assign(Error, { stackTraceLimit: 1 });
  Error.prepareStackTrace = (_, calls) => calls[0]?.getFileName();
  Error.captureStackTrace(trace, callee);
  const file = trace.stack;
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return file;
}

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
      const caller = fileOfCaller(read);
      const isOwn = running.sources.has(caller) && !(caller in require.cache);
      if (isOwn) running.data.add(path.resolve(given[0]));
    }
    return plain.apply(this, given);
  }
  owner[name] = Object.defineProperties(read, { name: { value: name }, length: { value: plain.length } });
}

let isWatching = false;

function announce() {
  mark("runner", { name: "jest" });
  if (isWatching || !["files", "functions"].includes(process.env.RTRACE_DETAIL ?? "")) return;
  isWatching = true;
  mark("evidence");
  for (const name of ["readFileSync", "readFile", "createReadStream"]) watchReads(fs, name);
  watchReads(fs.promises, "readFile");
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
exports["jest-haste-map/index"] = (exported) => {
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
exports["jest-runner/index"] = (exported) => {
  const prototype = exported.default.prototype;
  const runTests = prototype.runTests;
  /**
   * @param {any[]} tests
   * @param {any[]} rest
   */
  prototype.runTests = async function (tests, ...rest) {
    const [globalConfig, options] = [this._globalConfig, rest[rest.length - 1]];
    if (running || !globalConfig || !this.on) return runTests.call(this, tests, ...rest);
    announce();
    /** @param {any} test */
    const fileOf = (test) => ({ path: test.path, config: test.context.config, globalConfig });
    const runs = choose(tests.map((test) => idOfFile(fileOf(test))));
    /** @type {Record<string, (details: any[]) => void>} */
    const listeners = {
      "test-file-start": ([test]) => begin(fileOf(test)),
      "test-file-success": ([, result]) => end(result),
      "test-file-failure": () => end(undefined),
    };
    const stops = Object.entries(options.serial ? listeners : {}).map((it) => this.on(...it));
    try {
      const chosen = arrange(tests.filter((_, at) => runs[at]), (test) => idOfFile(fileOf(test)));
      return await runTests.call(this, chosen, ...rest);
    } finally {
      for (const stop of stops) stop();
    }
  };
};

/** @param {any} exported */
exports["jest-runner/testWorker"] = (exported) => {
  const worker = exported.worker;
  announce();
  exported.worker = async (/** @type {File} */ file) => {
    let result;
    begin(file);
    try {
      result = await worker(file);
      return result;
    } finally {
      end(result);
    }
  };
};

/**
 * Each test file has a runtime of its own, which reads every module again.
 * @param {any} exported
 */
exports["@jest/transform/index"] = (exported) => {
  const create = exported.createScriptTransformer;
  const createScriptTransformer = async (/** @type {any[]} */ ...given) => {
    const transformer = await create(...given);
    for (const name of ["transform", "transformAsync"]) {
      const transform = transformer[name].bind(transformer);
      transformer[name] = (/** @type {any[]} */ ...given) => {
        // Only a runtime hands over the text.
        if (given[2] !== undefined) running?.sources.add(given[0]);
        return transform(...given);
      };
    }
    return transformer;
  };
  return { ...exported, __esModule: true, createScriptTransformer };
};
