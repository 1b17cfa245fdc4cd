// Loaded by every Node of a run. It finds out which runner this is, and loads that one's plugin.
"use strict";

/** @type {any} */
const Module = require("module");
const { use, watchLoads } = require("./loads.cjs");

/** @type {typeof import("./rtrace.cjs")} */
const { detail, guarded, isRecording, mark } = use("./rtrace.cjs");

/** @type {[RegExp, string][]} Each script has an export for each file that it adapts. */
const ADAPTERS = [
  [/\/((?:jest-(?:haste-map|resolve|runner|util)|@jest\/transform)\/build\/(?:index|testWorker)\.js)$/, "./jest/jest.cjs"],
  [/\/(mocha\/lib\/mocha)\.c?js$/, "./mocha/mocha.cjs"],
  [/\/(@jest\/reporters\/build\/index\.js|c8\/lib\/commands\/check-coverage\.js|nyc\/index\.js)$/, "./thresholds.cjs"],
];
const ADAPTED_FOLDER = /\/(@?jest[-/][^/]+\/build|mocha\/lib|c8\/lib\/commands|nyc)$/;
/** @type {[RegExp, () => void][]} What to do for each main script, before anything else is loaded. */
const PROGRAMS = [
  [/\/(\.bin\/vitest|vitest\/vitest\.mjs)$/, () => use("./vitest/server.cjs").install()],
  [/\/(tinypool\/dist\/(esm\/)?entry|vitest\/dist\/workers)\/\w+\.js$/, () => use("./vitest/worker.cjs").install()],
  [/\/(\.bin\/jest|jest(-cli)?\/bin\/jest\.js|jest-worker\/build\/(workers\/)?processChild\.js)$/, () => use("./jest/sources.cjs").watch()],
  [/\/(\.bin\/_?mocha|mocha\/(bin\/[\w.]+|lib\/(cli\/cli|nodejs\/worker)(\.c?js)?))$/, () => use("./mocha/mocha.cjs").install()],
  [/\/node_modules\/(\.bin\/(c8|nyc|cross-env)|(c8|nyc|cross-env)\/.*)$/, () => detail && use("./files.cjs").watch({})],
];
const LOADED = Symbol.for(__filename);

function waitForRunners() {
  watchLoads(ADAPTED_FOLDER, (module) => {
    const [files, script] = ADAPTERS.find(([files]) => files.test(module.filename)) ?? [];
    const name = files?.exec(module.filename)?.[1];
    if (!script || !name) return undefined;
    return () => void (module.exports = use(script)[name]?.(module.exports) || module.exports);
  });
  const { isMainThread } = require("worker_threads");
  // A thread is not told its script, so it could be any runner's.
  if (isMainThread) PROGRAMS.find(([script]) => script.test(process.argv[1] ?? ""))?.[1]();
  else use("./vitest/worker.cjs").install();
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
  if (process.execArgv.includes("--test")) use("./node-test.cjs").serveParent();
  else if (process.env.NODE_TEST_CONTEXT && process.argv[1]) use("./node-test.cjs").serveFile(__filename);
  else waitForRunners();
  if (isRecording) use("./variables.cjs").install();
});
