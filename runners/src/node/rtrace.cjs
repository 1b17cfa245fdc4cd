// What rtrace's plugins for Node share: markers, names, the selection, and the environment.
"use strict";

// Bound now, because tests replace the functions of `fs`.
const { appendFileSync, existsSync, readFileSync } = require("fs");
const path = require("path");

const PREFIX = "/dev/null/rtrace/1/";
const PIECE = 3800;
const FOLDER = path.dirname(__dirname);
const SEPARATORS = { JAVA_TOOL_OPTIONS: " ", NODE_OPTIONS: " ", GOFLAGS: " ", LD_PRELOAD: ":" };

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
 * Whether each test runs.
 * @param {string[]} ids
 */
function choose(ids) {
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
    /** @param {string} key */
    const isOurs = (key) => (crc32(Buffer.from(key)) % Number(shards)) + 1 === Number(shard);
    return keys.map((key) => version !== "1" || (known.has(key) ? known.get(key) : isOurs(key)));
  } catch {
    return ids.map(() => true);
  }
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
  const before = Object.entries(process.env).filter(([name]) => names.includes(name));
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

module.exports = { arrange, choose, idOf, mark, report, withdraw };
