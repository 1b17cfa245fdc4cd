// Follows the sources that Node's own loaders run. They stay loaded, so later tests share them.
"use strict";

/** @type {any} */
const Module = require("module");
const { pathToFileURL } = require("url");
const code = require("./code.cjs");
const files = require("./files.cjs");

/** Node, and compilers that read no comments and check no types. */
const LOADER = /^node:internal\/modules\/|\/node_modules\/tsx\//;
/** Any other compiler leaves its sources to be judged whole. */
const COMPILERS = /\/node_modules\/(?!tsx\/)[^]*(register|ts-node|pirates|append-transform|rewire)/;

/**
 * @param {string} file
 * @param {string} text
 * @returns {import("./code.cjs").Script}
 */
function scriptOf(file, text) {
  // Node blanks out types, and adds the file's name.
  const names = [file, pathToFileURL(file).href].map((name) => `\n\n//# sourceURL=${name}`.length);
  const lengths = [0, ...(/\.[cm]?ts$/.test(file) ? names.flatMap((it) => [it, it + 1]) : [])];
  /** @type {import("./code.cjs").Script} */
  const script = {
    code: text,
    isUnsure: true,
    fit({ length }) {
      if (lengths.includes(length - text.length)) return { shift: 0 };
      const map = Module.findSourceMap(file);
      script.code = "";
      if (map?.lineLengths && !Object.keys(require.cache).some((it) => COMPILERS.test(it))) {
        const sum = map.lineLengths.reduce((/** @type {number} */ all, /** @type {number} */ it) => all + it + 1, -1);
        if (sum === length) return { shift: 0, map: () => map.payload, lengths: map.lineLengths };
      }
      return undefined;
    },
  };
  return script;
}

function install() {
  code.install();
  code.watchPrinting(Function.prototype);
  files.watch({
    isLoader: (_, caller) => LOADER.test(caller()[0]?.getFileName() ?? ""),
    loaded: (file, text) => code.add(file, scriptOf(file, String(text).replace(/^\ufeff/, "")), true),
  });
}

/** Any package may load a module and go through its exports. */
function report() {
  code.report(() => true);
}

module.exports = { install, report };
