// What rtrace's plugins for Node share: markers, names, the selection, and the environment.
"use strict";

// Bound now, because tests replace the functions of `fs`.
const { appendFileSync, existsSync, readFileSync, statSync } = require("fs");
const path = require("path");

const PREFIX = "/dev/null/rtrace/1/";
const PIECE = 3800;
const FOLDER = path.resolve(__dirname, "../../..");
const SEPARATORS = {
  CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER: " ",
  CARGO_TARGET_AARCH64_UNKNOWN_LINUX_MUSL_RUNNER: " ",
  CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER: " ",
  CARGO_TARGET_X86_64_UNKNOWN_LINUX_MUSL_RUNNER: " ",
  GOFLAGS: " ",
  LD_PRELOAD: ":",
  NODE_OPTIONS: " ",
  RUSTDOC: "\0",
};

const isRecording = existsSync(path.join(__dirname, "recording"));

/** Set while rtrace records, and wants evidence. */
const detail = isRecording ? /^(files|functions)$/.exec(process.env.RTRACE_DETAIL ?? "")?.[0] : undefined;
/** The records that a package manager writes when it installs. */
const INSTALLED = [".package-lock.json", ".pnpm/lock.yaml", ".yarn-integrity", ".yarn-state.yml", "../.pnp.cjs"];

const OUTCOMES = path.join(FOLDER, "outcomes");
const REPORTS = !!process.env.RTRACE_SELECTION && !process.env.RTRACE_TEST && existsSync(OUTCOMES);

/** @param {string} text */
function report(text) {
  try {
    if (REPORTS) appendFileSync(OUTCOMES, `${text}\0`);
  } catch {
    // The test then only teaches nothing.
  }
}

/**
 * @param {string} verb
 * @param {Record<string, string>} [fields]
 */
function mark(verb, fields = {}) {
  let text = verb;
  for (const [key, value] of Object.entries(fields)) {
    // The round trip replaces half of a surrogate pair, which cannot be encoded.
    text += `/${key}=${encodeURIComponent(Buffer.from(value).toString())}`;
  }
  if (fields.outcome) report(text);
  for (; text.length > PIECE; text = text.slice(PIECE)) {
    existsSync(`${PREFIX}more/${text.slice(0, PIECE)}`);
  }
  existsSync(PREFIX + text);
}

/**
 * Says that these parts of a source count for the running test.
 * @param {string} source
 * @param {string[]} parts
 * @param {boolean} isShared They count for later tests too.
 * @param {Record<string, string>} [stretches]
 */
function claim(source, parts, isShared, stretches) {
  mark("code", { source, parts: parts.join("\0"), shared: isShared ? "1" : "", ...stretches });
}

/** @param {() => void} work */
function guarded(work) {
  try {
    work();
  } catch (error) {
    mark("gap", { message: `the Node plugin failed: ${error}` });
  }
}

/**
 * The innermost frames of the stack beneath a function that is running.
 * @param {Function} callee
 * @param {number} count
 * @returns {NodeJS.CallSite[]}
 */
function callers(callee, count) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  /** @type {any} */
  const trace = {};
  // `Reflect.set` does not throw where the program has frozen `Error`.
  Reflect.set(Error, "stackTraceLimit", count);
  Reflect.set(Error, "prepareStackTrace", (/** @type {Error} */ _, /** @type {unknown} */ calls) => calls);
  Error.captureStackTrace(trace, callee);
  const calls = trace.stack;
  Reflect.set(Error, "stackTraceLimit", stackTraceLimit);
  Reflect.set(Error, "prepareStackTrace", prepareStackTrace);
  if (Array.isArray(calls)) return calls;
  // While one stack is being formatted, V8 gives another only as text.
  const places = String(calls).split("\n").slice(1).map((line) => /(?:\(|at )([^(]+):\d+:\d+\)?$/.exec(line)?.[1]);
  return places.map((file) => /** @type {any} */ ({ getFileName: () => file, getFunctionName: () => "" }));
}

/**
 * A run with a filter is another test, so that it cannot pass for the whole file.
 * @param {string} file
 * @param {string[]} filters
 */
function idOf(file, filters) {
  const start = readFileSync(path.join(FOLDER, "start"), "utf8");
  return [path.relative(start, file), ...filters].join(" ");
}

/** @param {Buffer} bytes */
function crc32(bytes) {
  let sum = -1;
  for (const byte of bytes) {
    sum ^= byte;
    for (let bit = 0; bit < 8; bit++) sum = (sum >>> 1) ^ (sum & 1 ? 0xedb88320 : 0);
  }
  return ~sum >>> 0;
}

/**
 * A package manager may install before it runs a script, and so after rtrace has chosen.
 * @param {string} selection
 */
function hasInstalledSince(selection) {
  const changed = (/** @type {string} */ file) => statSync(file, { throwIfNoEntry: false })?.ctimeMs ?? 0;
  const folders = process.cwd().split("/").map((_, at, all) => all.slice(0, at + 1).join("/"));
  mark("scan", { folder: "/" });
  const records = folders.flatMap((it) => INSTALLED.map((name) => path.join(`${it}/node_modules`, name)));
  try {
    return records.some((file) => changed(file) > changed(selection));
  } finally {
    mark("end-scan");
  }
}

/**
 * Whether each test runs.
 * @param {string[]} ids
 * @param {string[]} definitions How each is run now. One that was recorded otherwise runs.
 */
function choose(ids, definitions = []) {
  const folder = process.env.RTRACE_SELECTION;
  const keys = ids.map((id) => `\0${id}\0`);
  try {
    if (!folder || process.env.RTRACE_TEST) return ids.map(() => true);
    const list = readFileSync(path.join(folder, "selection"), "utf8");
    const [version, shard, shards, ...fields] = list.split("\0");
    const known = new Map();
    for (let at = 0; at + 2 < fields.length; at += 3) {
      known.set(`${fields[at + 1]}\0${fields[at + 2]}\0`, fields[at] !== "skip");
    }
    appendFileSync(path.join(folder, "seen"), keys.join(""));
    if (hasInstalledSince(path.join(folder, "selection"))) known.clear();
    /** @param {string} key */
    const isOurs = (key) => (crc32(Buffer.from(key)) % Number(shards)) + 1 === Number(shard);
    const recorded = definitions.length > 0 ? readFileSync(path.join(folder, "definitions"), "utf8") : "";
    const now = new Map(keys.map((key, at) => [key, definitions[at]]));
    for (const [, key, definition] of recorded.matchAll(/([^\0]*\0[^\0]*\0)([^\0]*)\0/g)) {
      if (known.get(key) === false && now.get(key) !== definition) known.delete(key);
    }
    const runs = keys.map((key) => version !== "1" || (known.has(key) ? known.get(key) : isOurs(key)));
    // For the programs that check the whole suite afterwards.
    if (runs.includes(false)) appendFileSync(path.join(folder, "left-out"), "");
    return runs;
  } catch {
    return ids.map(() => true);
  }
}

function hasLeftOut() {
  const folder = process.env.RTRACE_SELECTION;
  return !!folder && !process.env.RTRACE_TEST && existsSync(path.join(folder, "left-out"));
}

/**
 * The tests in rtrace's order, if it gives one. New ones come first.
 * @template T
 * @param {T[]} tests
 * @param {(test: T) => string} idOfTest
 */
function arrange(tests, idOfTest) {
  const file = path.join(FOLDER, "order");
  if (!process.env.RTRACE_SELECTION || !existsSync(file)) return tests;
  const fields = readFileSync(file, "utf8").split("\0");
  const places = new Map();
  for (let at = 0; at + 2 < fields.length; at += 3) places.set(fields[at + 2], at);
  const place = new Map(tests.map((test) => [test, places.get(idOfTest(test)) ?? -1]));
  const isFixed = (/** @type {T} */ test) => fields[place.get(test)] === "fixed";
  const fixed = tests.filter(isFixed);
  const bestFirst = [...tests].sort((one, other) => place.get(one) - place.get(other));
  return bestFirst.map((test) => (isFixed(test) ? (fixed.shift() ?? test) : test));
}

/** Keeps the plugins and the selection from a test. Returns a function that puts them back. */
function withdraw() {
  const names = ["RTRACE_SELECTION", "RTRACE_DETAIL", ...Object.keys(SEPARATORS)];
  const before = names.filter((name) => name in process.env).map((name) => [name, process.env[name]]);
  delete process.env.RTRACE_SELECTION;
  delete process.env.RTRACE_DETAIL;
  for (const [name, separator] of Object.entries(SEPARATORS)) {
    const entries = (process.env[name] || "").split(separator);
    const theirs = entries.filter((entry) => !entry.includes("/.rtrace-"));
    if (theirs.length === 0) delete process.env[name];
    else if (theirs.length < entries.length) process.env[name] = theirs.join(separator);
  }
  return () => void Object.assign(process.env, Object.fromEntries(before));
}

module.exports = {
  FOLDER,
  arrange,
  callers,
  choose,
  claim,
  detail,
  guarded,
  hasLeftOut,
  idOf,
  isRecording,
  mark,
  report,
  withdraw,
};
