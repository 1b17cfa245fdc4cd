// Says who starts each child process, since only that code can keep what the child has read.
"use strict";

const childProcess = require("child_process");
const { callers } = require("../rtrace.cjs");

/** @param {(file: string) => void} listener Gets the file that has the call. */
function watch(listener) {
  /** @type {[any, string][]} Every other function goes through one of these. */
  const places = [
    [childProcess.ChildProcess.prototype, "spawn"],
    [childProcess, "spawnSync"],
    [childProcess, "execSync"],
    [childProcess, "execFileSync"],
  ];
  for (const [owner, name] of places) {
    /** @type {(plain: Function, self: unknown, given: unknown[]) => unknown} */
    const apply = (plain, self, given) => {
      const files = callers(apply, 12).map((call) => call.getFileName());
      listener(files.find((file) => file && !file.startsWith("node:")) ?? "");
      return Reflect.apply(plain, self, given);
    };
    owner[name] = new Proxy(owner[name], { apply });
  }
}

module.exports = { watch };
