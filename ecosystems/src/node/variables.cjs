// Reports which environment variables are read. `docs/narrowing.md` states the rule.
"use strict";

const { callers, mark } = require("./rtrace.cjs");

const { getOwnPropertyDescriptor, has, ownKeys } = Reflect;

// These go through the variables only to hand them to a child, or to a test's sandbox.
const COPIERS =
  /^node:(child_process|internal\/(test_runner|worker|cluster))|\/(jest-(changed-files|util|worker)|vitest|tinypool|workerpool|mocha|cross-env|c8|nyc|foreground-child|process-on-spawn|corepack)\//;
/**
 * These look for a prefix. Each comes with the names that count even while they are not set.
 * @type {[RegExp, RegExp, string[]][]}
 */
const SEARCHERS = [
  [
    /\/debug\/src\/node\.js$|\/node_modules\/(obug|vite)\//,
    /^(debug(_|$)|vite_)/i,
    ["DEBUG", "DEBUG_COLORS", "DEBUG_DEPTH", "DEBUG_HIDE_DATE"],
  ],
  [
    /\/(npm|@npmcli|pnpm|yarn|\.yarn\/releases)\//,
    /^(npm_config|pnpm_config|yarn)_/i,
    ["NODE_OPTIONS", "SCRIPT_SHELL", "IGNORE_SCRIPTS"].flatMap((name) => [
      `NPM_CONFIG_${name}`,
      `npm_config_${name.toLowerCase()}`,
    ]),
  ],
];
// Jest asks who runs it only to word its output, and the answers differ from job to job.
const IDLE = /\/ci-info\/.* (?!CI$)|\/yargs\/.* _$|\/@jest\/core\/.*_ID$/;

const reported = new Set();
/** @type {WeakMap<object, object>} */
const originals = new WeakMap();
let hasReadAll = false;
// The latest pass through the variables, whose look-ups are no reads of their own.
let walk = { file: "", names: new Set() };
// A copy has been made that may yet go to a child, or has just been handed to one.
let copy = /** @type {"" | "made" | "handed"} */ ("");

/** @param {string} name */
function report(name) {
  if (!reported.has(name) && /^npm_package_(?!json$|name$)/.test(name)) mark("package-variables");
  if (name && !reported.has(name)) mark("variable", { name });
  reported.add(name);
}

function readAll() {
  if (!hasReadAll) mark("variable", { all: "1" });
  if (!hasReadAll) mark("package-variables");
  hasReadAll = true;
}

/** A copy that has gone nowhere by now was made to be read. */
function settle() {
  if (copy === "made") readAll();
  copy = "";
  process.off("exit", settle);
}

/**
 * The file that has set off a trap, and the built-in function through which it did, if any.
 * @param {Function} trap
 */
function origin(trap) {
  const calls = callers(trap, 4);
  const file = calls.find((call) => call.getFileName())?.getFileName() ?? "";
  return { file, through: calls[0] && !calls[0].getFileName() ? calls[0].getFunctionName() : "" };
}

/**
 * @param {string | symbol} name
 * @param {Function} trap
 * @param {boolean} takesValue
 */
function noteRead(name, trap, takesValue) {
  // Node asks for this one as it starts each child.
  const maySpawn = copy !== "" && name === "NODE_V8_COVERAGE";
  if (typeof name !== "string" || (reported.has(name) && !maySpawn)) return;
  const { file } = origin(trap);
  if (maySpawn && file === "node:child_process") {
    const was = copy;
    copy = "";
    settle();
    if (was === "made") copy = "handed";
  }
  if (file === walk.file && walk.names.has(name)) {
    if (takesValue) walk.names.delete(name);
  } else if (!file.startsWith(__dirname) && !IDLE.test(`${file} ${name}`)) {
    report(name);
  }
}

/**
 * @param {string[]} names
 * @param {Function} trap
 */
function noteWalk(names, trap) {
  const { file, through } = origin(trap);
  walk = { file, names: new Set(names) };
  // The child gets the variables themselves, so the copy was not for it.
  if (copy === "handed" && file === "node:child_process") readAll();
  settle();
  if (COPIERS.test(file)) return;
  const [, prefix, usual] = SEARCHERS.find(([where]) => where.test(file)) ?? [];
  if (prefix && usual) {
    [...usual, ...names.filter((name) => prefix.test(name))].forEach(report);
  } else if (through && through !== "assign") {
    readAll();
  } else if (!hasReadAll) {
    copy = "made";
    process.on("exit", settle);
  }
}

/** @type {ProxyHandler<any>} */
const TRAPS = {
  get: function trap(target, name) {
    noteRead(name, trap, true);
    return target[name];
  },
  has: function trap(target, name) {
    noteRead(name, trap, true);
    return has(target, name);
  },
  getOwnPropertyDescriptor: function trap(target, name) {
    noteRead(name, trap, false);
    return getOwnPropertyDescriptor(target, name);
  },
  ownKeys: function trap(target) {
    const names = ownKeys(target);
    noteWalk(names.map(String), trap);
    return names;
  },
  // Only `for…in` asks this between the names and their values. It is no copy.
  getPrototypeOf: function trap(target) {
    if (copy === "made" && walk.names.size > 0 && origin(trap).file === walk.file) settle();
    return Object.getPrototypeOf(target);
  },
  set: (target, name, value) => Reflect.set(target, name, value),
};

/** @param {any} owner A `process`, Node's own or a sandbox's. */
function watch(owner) {
  const proxy = new Proxy(owner.env, TRAPS);
  originals.set(proxy, owner.env);
  owner.env = proxy;
}

/**
 * The value with the real `process.env` in the place of its proxy, which cannot be cloned.
 * @param {any} value
 * @param {Map<object, object>} copies
 * @returns {any}
 */
function unwrap(value, copies = new Map()) {
  if (originals.has(value)) readAll();
  const known = originals.get(value) ?? copies.get(value);
  const isPlain = Array.isArray(value) || Object.prototype.toString.call(value) === "[object Object]";
  if (known || !isPlain || value instanceof EventTarget) return known ?? value;
  const twin = /** @type {any} */ (Array.isArray(value) ? [] : {});
  copies.set(value, twin);
  for (const key of Object.keys(value)) twin[key] = unwrap(value[key], copies);
  return twin;
}

/**
 * @param {any} owner
 * @param {string} name
 */
function keepCloning(owner, name) {
  if (typeof owner?.[name] !== "function") return;
  owner[name] = new Proxy(owner[name], {
    apply(plain, self, given) {
      try {
        return Reflect.apply(plain, self, given);
      } catch (error) {
        if (/** @type {any} */ (error)?.name !== "DataCloneError") throw error;
        return Reflect.apply(plain, self, [unwrap(given[0]), ...given.slice(1)]);
      }
    },
  });
}

function install() {
  watch(process);
  keepCloning(globalThis, "structuredClone");
  keepCloning(/** @type {any} */ (globalThis).MessagePort?.prototype, "postMessage");
}

module.exports = { install, settle, watch };
