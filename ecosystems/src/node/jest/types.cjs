// What a test depends on where ts-jest checks types: all but the comments of what it imports, also
// for types alone, and what any other file of the program makes global.
"use strict";

const fs = require("fs");
const { isPackage } = require("../files.cjs");
const { claim, mark } = require("../rtrace.cjs");

/** A listing with this pattern only asks for the files that declare something global. */
const FOR_TYPES = "*|(types)";
const TYPESCRIPT = /\.([cm]?ts|tsx)$/;

/** @type {Set<any>} ts-jest's compilers that check types. */
const compilers = new Set();
/** @type {Set<string>} What they have read since the last report. */
const read = new Set();
/** @type {Set<string>} What they have compiled for the running test. */
const roots = new Set();
/** @type {WeakMap<object, string[]>} */
const importsOf = new WeakMap();
/** @type {WeakSet<object>} */
const judged = new WeakSet();
let depth = 0;

/** @param {any} transformer */
function compilerOf(transformer) {
  return transformer._compiler?._compilerInstance;
}

/**
 * Runs one of ts-jest's methods.
 * @template T
 * @param {any} transformer
 * @param {() => T} work
 */
function within(transformer, work) {
  const plain = fs.readdirSync;
  const readdirSync = (/** @type {any[]} */ ...given) => {
    mark("scan", { folder: "/", only: FOR_TYPES });
    try {
      return Reflect.apply(plain, fs, given);
    } finally {
      mark("end-scan");
    }
  };
  Object.assign(fs, { readdirSync });
  depth++;
  try {
    return work();
  } finally {
    depth--;
    fs.readdirSync = plain;
    if (compilerOf(transformer)?._languageService) compilers.add(compilerOf(transformer));
  }
}

/**
 * Whether TypeScript reads this file as a source for ts-jest.
 * @param {string} file
 */
function noteRead(file) {
  return depth > 0 && TYPESCRIPT.test(file) && !!read.add(file);
}

/** @param {string} file */
function noteRun(file) {
  roots.add(file);
}

/**
 * Adds these files, and all that they import, to a set.
 * @param {any} compiler
 * @param {any} program
 * @param {Set<string>} all
 */
function close(compiler, program, all) {
  for (const file of all) {
    const source = program.getSourceFile(file);
    if (!source) continue;
    if (!importsOf.has(source)) {
      const mode = compiler._getResolutionMode?.(file);
      const resolve = (/** @type {any} */ name) => compiler._resolveModuleName(name.text, file, mode).resolvedModule;
      const names = [...source.imports, ...source.moduleAugmentations.filter((/** @type {any} */ it) => it.text !== "global")];
      importsOf.set(source, names.flatMap((name) => resolve(name)?.resolvedFileName ?? []));
    }
    importsOf.get(source)?.forEach((it) => all.add(it));
  }
  return [...all].filter((file) => !isPackage(file));
}

/**
 * @param {string} test
 * @param {Set<string>} loaded
 */
function report(test, loaded) {
  for (const compiler of compilers) {
    const program = compiler._languageService.getProgram();
    const fresh = program.getSourceFiles().filter((/** @type {object} */ it) => !judged.has(it) && judged.add(it));
    const reaching = new Set();
    // A test file is in the program only once it has run, so no other can rely on it.
    for (const { fileName, externalModuleIndicator, moduleAugmentations } of fresh) {
      if (fileName === test) continue;
      if (isPackage(fileName) || !externalModuleIndicator || moduleAugmentations.length > 0) reaching.add(fileName);
      else claim(fileName, ["globals"], true);
    }
    for (const file of close(compiler, program, reaching)) claim(file, ["types"], true);
    const own = new Set([...roots].filter((file) => loaded.has(file)));
    for (const file of close(compiler, program, own)) claim(file, ["types"], false);
  }
  if (compilers.size === 0) for (const file of [...read, ...roots]) claim(file, ["text"], true);
  read.clear();
  roots.clear();
}

module.exports = { compilerOf, noteRead, noteRun, report, within };
