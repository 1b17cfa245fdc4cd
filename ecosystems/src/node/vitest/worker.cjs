// A process or thread in which Vitest runs test files. It gets each source compiled, and hands that to `vm`.
"use strict";

const { readFileSync } = require("fs");
const path = require("path");
const vm = require("vm");
const { isMainThread } = require("worker_threads");
const code = require("../code.cjs");
const files = require("../files.cjs");
const { inlineMap } = require("../maps.cjs");
const { FOLDER, claim, detail, guarded, mark, withdraw } = require("../rtrace.cjs");
const variables = require("../variables.cjs");

/** The variable in which Vitest's own process gives its ID. */
const PLAN = "RTRACE_VITEST";
const WRAPPER = /^'use strict';async \([^)]*\)=>\{\{/;
const IMPORT = /__vite_ssr_(?:dynamic_)?import__\(\s*(?:["'](?:\/@fs)?([^"'?]+))?/g;
const OUTCOMES = /** @type {Record<string, string>} */ ({ pass: "passed", fail: "failed", skip: "skipped", todo: "skipped" });

/** @typedef {Record<string, {id: string, isPlain: boolean}>} Plan By project and file. */

/** @type {Plan} */
let plan = {};
/** @type {{file: string, id: string, isPlain: boolean, task?: string} | undefined} */
let running;
/** @type {{state?: object, file?: string}} */
let latest = {};
/** What the project's modules import. Whatever else runs was loaded by Vitest or a package. */
const imported = new Set();
let [packagesImport, mayRunMore] = [false, false];
const watched = new WeakSet();

/** @param {number | string} server */
function planFile(server) {
  return path.join(FOLDER, `vitest-${server}.json`);
}

/**
 * Calls `listener` just before a module that Vite has compiled is run.
 * @param {(file: string, text: string, context?: any) => void} listener
 */
function watchModules(listener) {
  /** @type {(text: unknown, options: any, context?: unknown) => void} */
  const hear = (text, options, context) => {
    const file = options?.filename;
    if (typeof text === "string" && WRAPPER.test(text) && file?.startsWith("/")) guarded(() => listener(file, text, context));
  };
  /** @type {(owner: any, name: string, before: (given: any[], self: any) => void) => void} */
  const watch = (owner, name, before) => {
    owner[name] = new Proxy(owner[name], { apply: (plain, self, given) => (before(given, self), Reflect.apply(plain, self, given)) });
  };
  watch(vm, "runInThisContext", ([text, options]) => hear(text, options));
  watch(vm, "runInContext", ([text, context, options]) => hear(text, options, context));
  // Newer versions compile a module once for all their contexts.
  const scripts = new WeakMap();
  watch(vm.Script.prototype, "runInContext", ([context], script) => {
    const [text, options] = scripts.get(script) ?? [];
    hear(text, options, context);
  });
  Object.assign(vm, {
    Script: new Proxy(vm.Script, {
      construct(plain, given, target) {
        const script = Reflect.construct(plain, given, target);
        scripts.set(script, given);
        return script;
      },
    }),
  });
}

/** @param {string} outcome */
function end(outcome) {
  if (!running) return;
  variables.settle();
  const isImported = (/** @type {string} */ file) =>
    [...file.matchAll(/\//g)].some(({ index }) => imported.has(file.slice(index)));
  if (detail) guarded(() => code.report((file) => packagesImport || !isImported(file), mayRunMore));
  mark("end", { kind: "test", id: running.id, outcome, steady: "1" });
  running = undefined;
}

/**
 * The worker tells Vitest's own process of each result, the file's own last.
 * @param {any} state
 */
function watchResults(state) {
  /** @type {Record<string, (first: any[]) => void>} */
  const listeners = {
    onCollected(tasks) {
      if (running) running.task ??= tasks.find((it) => it.filepath === running?.file)?.id;
    },
    onTaskUpdate(packs) {
      const outcome = OUTCOMES[packs.find(([id]) => id === running?.task)?.[1]?.state];
      if (outcome) end(outcome);
    },
  };
  if (watched.has(state.rpc)) return;
  state.rpc = new Proxy(state.rpc, {
    get(rpc, /** @type {string} */ name) {
      if (!Object.hasOwn(listeners, name)) return rpc[name];
      return new Proxy(rpc[name], {
        apply: (plain, self, given) => (guarded(() => listeners[name](given[0])), Reflect.apply(plain, self, given)),
      });
    },
  });
  watched.add(state.rpc);
}

/** @param {any} state What Vitest's worker knows of the file that it runs. */
function begin(state) {
  if (!state?.filepath || (state === latest.state && state.filepath === latest.file)) return;
  latest = { state, file: state.filepath };
  end("unknown");
  const planned = plan[`${state.config.name || ""}\0${state.filepath}`];
  if (!planned) return;
  running = { file: state.filepath, ...planned };
  withdraw();
  watchResults(state);
  mark("begin", { kind: "test", id: planned.id });
}

/**
 * @param {string} name
 * @param {string} text
 * @param {any} context
 */
function run(name, text, context) {
  begin((context ?? globalThis).__vitest_worker__);
  if (!detail) return;
  const [file, isShared] = [name.replace(/\?.*/, ""), !context];
  for (const [, source] of text.matchAll(IMPORT)) {
    if (files.isPackage(file)) packagesImport ||= !source || !files.isPackage(source);
    else imported.add(source);
  }
  // Such a fixture is torn down after the file has ended.
  mayRunMore ||= /scope:\s*["']worker/.test(text);
  if (files.isPackage(file)) return;
  if (!running?.isPlain || file !== name) return claim(file, ["text"], isShared);
  const realm = context ? vm.runInContext("Function.prototype", context) : Function.prototype;
  if (!watched.has(realm)) code.watchPrinting(realm);
  watched.add(realm);
  const shift = WRAPPER.exec(text)?.[0].length ?? 0;
  const fit = (/** @type {{length: number}} */ { length }) =>
    length === text.length ? { shift, map: () => inlineMap(text) } : undefined;
  code.add(file, { code: text.slice(shift), fit }, isShared);
}

function install() {
  const server = process.env[PLAN];
  if (server !== String(isMainThread ? process.ppid : process.pid)) return;
  delete process.env[PLAN];
  plan = JSON.parse(readFileSync(planFile(server), "utf8"));
  if (isMainThread) mark("runner", { name: "vitest" });
  if (detail) {
    code.install();
    files.watch({}, !isMainThread);
  }
  watchModules(run);
}

module.exports = { PLAN, install, planFile, watchModules };
