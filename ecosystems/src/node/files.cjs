// Tells a loader's use of a file from any other, by who calls `fs`.
//
// Once `watch` has announced this process, rtrace takes a look at a source for a resolver's, and a
// read of `package.json` or a lock file for a tool's. Whoever else does so is reported here.
"use strict";

const fs = require("fs");
const path = require("path");
const { fileURLToPath } = require("url");
const { callers, claim, mark } = require("./rtrace.cjs");

const { readFileSync } = fs;

const TOOLS =
  /\/node_modules\/(jest(-[\w-]+)?|@jest\/[\w-]+|babel-jest|@babel\/core|browserslist|ts-jest|typescript|vite|vite-node|vitest|@vitest\/[\w-]+|mocha|tsx|ts-node|c8|nyc|import-local|rolldown|tsconfck)\/(?!.*node_modules\/)/;
/** They find or read a file for whoever calls them, and keep nothing. */
const HELPERS =
  /^node:(?!internal\/modules\/)|\/node_modules\/(graceful-fs|resolve|find-up(-simple)?|locate-path|path-exists|pkg-dir|yargs|escalade|gensync|lilconfig|mlly|local-pkg|pkg-types|get-package-type|@istanbuljs\/load-nyc-config)\//;
const MANIFEST = /\/(package\.json|\.?package-lock\.json|npm-shrinkwrap\.json|yarn\.lock|(pnpm-)?lock\.yaml|bun\.lockb?)$/;
const SIZED = /\.([cm]?[jt]s|[jt]sx|json)$/;

/**
 * @typedef {object} Policy
 * @property {(file: string, caller: () => NodeJS.CallSite[]) => boolean} isLoader For a file outside the packages.
 * @property {(file: string, text: string | Buffer) => void} [loaded] What such a loader has got.
 * @property {(file: string, caller: () => NodeJS.CallSite[]) => boolean} [isOwn] Hears of each other read,
 *   and says whether it is gone with the running test.
 * @property {boolean} [serves] Its loaders work for other processes or threads.
 */

/** @type {Policy} */
let policy = { isLoader: () => false };
/** `readFileSync` may call `openSync`. */
let depth = 0;

/** @param {string} file */
function isPackage(file) {
  return file.includes("/node_modules/");
}

/** @param {Function} callee */
function isOfTool(callee) {
  const files = callers(callee, 12).map((call) => call.getFileName() ?? "");
  return TOOLS.test(files.find((file) => file && !HELPERS.test(file)) ?? "");
}

/** @param {unknown} given */
function fileOf(given) {
  const isUrl = /** @type {any} */ (given)?.protocol === "file:";
  const name = isUrl ? fileURLToPath(/** @type {URL} */ (given).href) : Buffer.isBuffer(given) ? String(given) : given;
  return typeof name === "string" && !name.includes("\0") ? path.resolve(name) : undefined;
}

/**
 * The read is made on this thread, between two markers, so that no other can pass for it.
 * @param {string} source
 * @param {any} options
 */
function load(source, options) {
  mark("loader", { source, serves: policy.serves ? "1" : "" });
  try {
    const text = readFileSync(source, options);
    policy.loaded?.(source, text);
    return text;
  } catch {
    return undefined;
  } finally {
    mark("loader");
  }
}

/**
 * @param {any} owner
 * @param {string} name
 * @param {(file: string, callee: Function, given: any[]) => unknown} notice May give the result.
 */
function wrap(owner, name, notice) {
  const plain = owner[name];
  /** @this {unknown} */
  function wrapper(/** @type {any[]} */ ...given) {
    depth++;
    try {
      let result;
      try {
        const file = depth === 1 ? fileOf(given[0]) : undefined;
        result = file && notice(file, wrapper, given);
      } catch {
        // The call itself says what is wrong with its arguments.
      }
      return result ?? plain.apply(this, given);
    } finally {
      depth--;
    }
  }
  owner[name] = Object.defineProperties(wrapper, { name: { value: plain.name }, length: { value: plain.length } });
}

/** @param {((text: string | Buffer) => unknown) | undefined} answer For the functions that a loader uses. */
function noticeRead(answer) {
  return (/** @type {string} */ file, /** @type {Function} */ callee, /** @type {any[]} */ given) => {
    /** @type {NodeJS.CallSite[] | undefined} */
    let calls;
    const caller = () => (calls ??= callers(callee, 4));
    if (answer && !isPackage(file) && policy.isLoader(file, caller)) {
      const text = load(file, given[1]);
      return text === undefined ? undefined : answer(text);
    }
    const isOwn = policy.isOwn?.(file, caller);
    if (MANIFEST.test(file) && !isOfTool(callee) && fs.existsSync(file)) claim(file, ["text"], !isOwn);
    return undefined;
  };
}

/**
 * @param {string} file
 * @param {Function} callee
 */
function noticeLook(file, callee) {
  if (SIZED.test(file) && !isPackage(file) && !isOfTool(callee) && fs.existsSync(file)) claim(file, ["text"], true);
}

/**
 * Call this before any package is loaded, since they hold on to the functions of `fs`.
 * @param {Partial<Policy>} chosen
 * @param {boolean} [isThread] It runs tests beside other threads, and shares no memory with them.
 */
function watch(chosen, isThread = false) {
  policy = { ...policy, ...chosen };
  wrap(fs, "readFileSync", noticeRead((text) => text));
  wrap(fs.promises, "readFile", noticeRead((text) => Promise.resolve(text)));
  for (const name of ["readFile", "open", "openSync", "createReadStream", "copyFile", "copyFileSync", "cp", "cpSync"]) {
    wrap(fs, name, noticeRead(undefined));
  }
  for (const name of ["open", "copyFile", "cp"]) wrap(fs.promises, name, noticeRead(undefined));
  for (const name of ["stat", "lstat"]) {
    wrap(fs, name, noticeLook);
    wrap(fs, `${name}Sync`, noticeLook);
    wrap(fs.promises, name, noticeLook);
  }
  mark("modules", { thread: isThread ? "1" : "" });
}

module.exports = { isOfTool, isPackage, watch };
