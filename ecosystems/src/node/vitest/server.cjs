// Vitest's own process. It finds the test files, and reads and compiles every source for its workers.
"use strict";

const { existsSync, readdirSync, realpathSync, writeFileSync } = require("fs");
const path = require("path");
const { pathToFileURL } = require("url");
const files = require("../files.cjs");
const { arrange, choose, claim, detail, guarded, hasLeftOut, idOf, isRecording, mark } = require("../rtrace.cjs");
const variables = require("../variables.cjs");
const { PLAN, planFile, watchModules } = require("./worker.cjs");

const POOLS = ["forks", "threads", "vmForks", "vmThreads"];
/** Plugins that make nothing of comments, types or one function's body in another. */
const PLAIN = /^(vite:(?!react-babel$)|vitest[:$]|vitest$|builtin:|native:|alias$|vite-tsconfig-paths$|swc$)/;
const EXTENSIONS = ["", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".json", ".css"];

/** @type {Set<string>} The sources that Vite is about to read for a worker. */
const expected = new Set();
/** @type {Set<string>} */
const testFiles = new Set();
let [isServing, searches] = [true, 0];

/** @param {any} spec Before version 4 it is a pair. */
const partsOf = (spec) => ({ project: spec[0] ?? spec.project, file: spec[1] ?? spec.moduleId });
/** @param {any} project */
const serverOf = (project) => project.vite ?? project.server;
/** @param {any} project */
const nameOf = (project) => project.config.name || "";

/**
 * @param {any} owner
 * @param {string} name
 * @param {(plain: (...given: any[]) => any, given: any[], self: any) => any} replacement
 */
function replace(owner, name, replacement) {
  const plain = owner?.[name];
  if (typeof plain !== "function") return;
  owner[name] = function (/** @type {any[]} */ ...given) {
    return replacement((...passed) => plain.apply(this, passed), given, this);
  };
}

/**
 * Nothing for a file that runs where the plugin does not, such as in a browser or a type checker.
 * @param {any} vitest
 * @param {any} spec
 */
function idOfSpec(vitest, spec) {
  const { project, file } = partsOf(spec);
  const { browser, typecheck, pool } = project.config;
  const isChecked = !spec.pool && typecheck?.enabled && /-d\.\w+$/.test(file);
  if (browser?.enabled || isChecked || !POOLS.includes(spec.pool ?? pool)) return undefined;
  const pattern = spec.testNamePattern ?? vitest.configOverride.testNamePattern ?? project.config.testNamePattern;
  const others = [spec.testLines, spec.testIds, spec.testNames, spec.testTagsFilter, vitest.config.tagsFilter];
  const name = nameOf(project) ? [`(${nameOf(project)})`] : [];
  return idOf(file, [...name, ...(pattern ? ["-t", pattern.source] : []), ...others.flatMap((it) => it ?? [])]);
}

/** @param {() => Promise<any>} work Only searches, on other threads. */
function search(work) {
  if (searches++ === 0) mark("discover", { except: "node_modules" });
  return work().finally(() => --searches || mark("end-discover"));
}

/**
 * Before version 4, Vitest lists a folder to find the file that names its projects.
 * @type {Parameters<typeof replace>[2]}
 */
function findWorkspace(plain, given, vitest) {
  const { configFile } = serverOf(vitest).config;
  const folder = configFile ? path.dirname(configFile) : vitest.config.root;
  for (const name of ["vitest.workspace", "vitest.projects"]) {
    for (const extension of EXTENSIONS) existsSync(path.join(folder, name + extension));
  }
  return vitest.config.workspace ? plain(...given) : search(() => plain(...given));
}

/**
 * The cache of compiled modules would hide what a plugin reads, and its keys seldom cover that.
 * @param {any} project
 */
function keepCold(project) {
  for (const settings of [project.config, project.config.experimental]) {
    if (settings?.fsModuleCache) settings.fsModuleCache = false;
  }
  replace(project.vitest?._fsCache ?? project.vitest?.cache?._modules, "getMemoryCachePath", () => null);
  // Here it only hands modules to its workers.
  for (const folder of [project.tmpDir, project.vitest?._tmpDir]) if (folder) mark("cache", { folder });
}

/** @param {any} project */
function watchProject(project) {
  replace(project, "globTestFiles", async (plain, given) => {
    const found = await search(() => plain(...given));
    for (const file of detail ? (found.testFiles ?? found) : []) {
      testFiles.add(file);
      mark("test-files", { paths: file });
    }
    return found;
  });
  if (isRecording) keepCold(project);
  const server = serverOf(project);
  if (!detail) return;
  // A bundler has read these in native code, and has looked for each under other names.
  for (const file of (server.config.configFileDependencies ?? []).map((/** @type {string} */ it) => path.resolve(it))) {
    claim(file, ["text"], true);
    for (const extension of EXTENSIONS) existsSync(file.replace(/(\/index)?\.\w+$/, extension));
  }
  for (const { pluginContainer } of Object.values(server.environments ?? [server])) {
    replace(pluginContainer, "load", async (plain, given) => {
      const result = await plain(...given);
      if ((result?.code ?? null) === null && typeof result !== "string") expected.add(given[0].replace(/[?#].*/, ""));
      return result;
    });
  }
}

/**
 * Tells the workers each file's ID, and whether its sources can be judged in pieces.
 * @param {any} vitest
 * @param {any[]} specs
 */
function plan(vitest, specs) {
  /** @type {import("./worker.cjs").Plan} */
  const all = {};
  for (const spec of specs) {
    const [{ project, file }, id] = [partsOf(spec), idOfSpec(vitest, spec)];
    const { plugins } = serverOf(project).config;
    const isPlain = plugins.every((/** @type {any} */ it) => !it.transform || PLAIN.test(it.name));
    if (id) all[`${nameOf(project)}\0${file}`] = { id, isPlain };
  }
  writeFileSync(planFile(process.pid), JSON.stringify(all));
  if (Object.keys(all).length === 0 || process.env[PLAN]) return;
  mark("runner", { name: "vitest", exit: "judges" });
  process.env[PLAN] = String(process.pid);
}

/**
 * @param {any} vitest
 * @param {any[]} specs
 * @param {WeakSet<object>} chosen
 */
function leaveOut(vitest, specs, chosen) {
  const known = specs.filter((spec) => !chosen.has(spec) && idOfSpec(vitest, spec));
  const runs = choose(known.map((spec) => idOfSpec(vitest, spec) ?? ""));
  const skipped = new Set(known.filter((_, at) => !runs[at]));
  known.forEach((spec) => chosen.add(spec));
  if (skipped.size > 0) vitest.config.passWithNoTests = true;
  return specs.filter((spec) => !skipped.has(spec));
}

/**
 * A file can fail before its worker has run any code, or after it has ended.
 * @param {any} vitest
 * @param {any[]} specs
 */
function reportFailures(vitest, specs) {
  const ignores = vitest.config.dangerouslyIgnoreUnhandledErrors;
  const causes = (ignores ? [] : vitest.state.getUnhandledErrors()).map((/** @type {any} */ it) => it?.VITEST_TEST_PATH);
  for (const spec of specs) {
    const [{ project, file }, id] = [partsOf(spec), idOfSpec(vitest, spec)];
    const isEmptyFailure = (/** @type {any} */ it) =>
      (it.projectName || "") === nameOf(project) && it.result?.state === "fail" && it.tasks.length === 0;
    const hasFailed = causes.includes(file) || vitest.state.getFiles([file]).some(isEmptyFailure);
    if (!id || (!hasFailed && !causes.includes(undefined))) continue;
    mark("begin", { kind: "test", id });
    mark("end", { kind: "test", id, outcome: hasFailed ? "failed" : "unknown" });
  }
}

/** @param {any} vitest */
function watch(vitest) {
  vitest.projects.forEach(watchProject);
  const { enabled, reportsDirectory } = vitest.config.coverage;
  if (enabled) mark("cache", { folder: path.resolve(vitest.config.root, reportsDirectory) });
  const [chosen, started] = [new WeakSet(), new Set()];
  let isFirst = true;
  // Most versions cut a shard just before they sort, and it must have the same files as ever.
  vitest.config.sequence.sequencer = class extends vitest.config.sequence.sequencer {
    async sort(/** @type {any[]} */ specs) {
      const sorted = await super.sort(isFirst ? leaveOut(vitest, specs, chosen) : specs);
      sorted.forEach((/** @type {any} */ spec) => started.add(spec));
      variables.settle();
      return arrange(sorted, (spec) => idOfSpec(vitest, spec) ?? "");
    }
  };
  replace(vitest, "cancelCurrentRun", (plain, given) => {
    mark("gap", { message: "Vitest cancelled the run, so not all of this file may have run" });
    return plain(...given);
  });
  replace(vitest, "runFiles", async (plain, [specs, ...rest]) => {
    guarded(() => plan(vitest, specs));
    // The report compiles the sources that no test has loaded.
    replace(vitest.coverageProvider, "generateCoverage", (generate, given) => {
      isServing = false;
      if (hasLeftOut() && vitest.coverageProvider.options?.thresholds) {
        console.error("rtrace: the coverage threshold was not checked, since tests were left out");
        vitest.coverageProvider.options.thresholds = undefined;
      }
      return generate(...given);
    });
    try {
      return await plain(isFirst && !vitest.config.shard ? leaveOut(vitest, specs, chosen) : specs, ...rest);
    } finally {
      guarded(() => reportFailures(vitest, [...started]));
      started.clear();
      isFirst = false;
    }
  });
}

/**
 * Older versions do not export the class, so it is taken from the scope of a function that they do.
 * @param {Record<string, any>} exported
 */
function classIn(exported) {
  const named = (/** @type {string} */ name) => Object.values(exported).find((it) => it?.name === name);
  if (named("Vitest")) return named("Vitest");
  const session = new (require("inspector").Session)();
  /** @type {(method: string, options: object) => any} */
  const ask = (method, options) => {
    let answer;
    session.post(`Runtime.${method}`, options, (_, result) => (answer = result));
    return answer;
  };
  const slot = /** @type {any} */ (globalThis);
  slot.rtraceSlot = named("createVitest");
  session.connect();
  const parts = (/** @type {any} */ { objectId }) => ask("getProperties", { objectId, ownProperties: true });
  const pick = (/** @type {any[]} */ all, /** @type {string} */ name) => all.find((it) => it.name === name).value;
  const scopes = pick(parts(ask("evaluate", { expression: "rtraceSlot" }).result).internalProperties, "[[Scopes]]");
  const { objectId } = pick(parts(pick(parts(scopes).result, "0")).result, "Vitest");
  ask("callFunctionOn", { objectId, functionDeclaration: "function () { rtraceSlot = this; }" });
  session.disconnect();
  const found = slot.rtraceSlot;
  delete slot.rtraceSlot;
  return found;
}

/** @param {any} prototype Vitest's. */
function adapt(prototype) {
  for (const name of ["getWorkspaceConfigPath", "resolveWorkspaceConfigPath"]) replace(prototype, name, findWorkspace);
  replace(prototype, "start", (plain, given, vitest) => {
    if (vitest.mode !== "benchmark") guarded(() => watch(vitest));
    return plain(...given);
  });
}

exports.install = () => {
  if (!isRecording && !process.env.RTRACE_SELECTION) return;
  const dist = path.join(path.dirname(realpathSync(process.argv[1])), "dist");
  const folders = ["chunks", "vendor"].map((it) => path.join(dist, it)).filter(existsSync);
  const chunks = folders.flatMap((it) => readdirSync(it).map((name) => path.join(it, name)));
  const main = chunks.find((it) => /\/cli-api\.[^/]*js$/.test(it));
  if (!main) return;
  if (detail) {
    files.watch({
      serves: true,
      isLoader(file, caller) {
        if (!isServing || !(expected.has(file) || testFiles.has(file))) return false;
        const [call] = caller();
        if (call.getFunctionName() === "loadAndTransform") return expected.delete(file);
        // Vitest looks in a test file for the comments that choose its environment.
        return testFiles.has(file) && !!call.getFileName()?.includes(dist);
      },
    });
    // A global set-up, a reporter or the like runs here, and for every test.
    watchModules((file) => files.isPackage(file) || claim(file, ["text"], true));
  }
  // The command imports the same module, later. If this fails, so does that, and says why.
  import(pathToFileURL(main).href).then(
    (exported) => guarded(() => adapt(classIn(exported).prototype)),
    () => {},
  );
};
