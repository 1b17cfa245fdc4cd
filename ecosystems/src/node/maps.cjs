// From the functions of a script that have not run to the stretches of its source that they came from.
"use strict";

const path = require("path");

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const VALUES = Int8Array.from({ length: 128 }, (_, code) => DIGITS.indexOf(String.fromCharCode(code)));

/** @typedef {[start: number, end: number, hasRun: boolean]} Range */
/** @typedef {[offset: number, line: number, column: number]} Point */

/** @param {string} code */
function lineLengths(code) {
  return code.split("\n").map((line) => line.length);
}

/** @param {string} code */
function inlineMap(code) {
  const at = code.lastIndexOf("MappingURL=data:");
  const text = at < 0 ? undefined : /;base64,([\w+/=]+)/.exec(code.slice(at))?.[1];
  return text && JSON.parse(Buffer.from(text, "base64").toString());
}

/**
 * Each place in the code that a map traces to this file, in the order of the file. Nothing if the
 * map does not fit the code.
 * @param {any} map
 * @param {string} file
 * @param {number[]} lengths Of the lines of the code.
 * @returns {Point[] | undefined}
 */
function pointsOf(map, file, lengths) {
  const isIt = (/** @type {string} */ source) =>
    path.resolve(path.dirname(file), map.sourceRoot ?? "", source.replace(/^file:\/\//, "")) === file;
  const own = map?.sources?.map(isIt);
  if (!own?.includes(true)) return undefined;
  /** @type {Point[]} */
  const points = [];
  const fields = [0, 0, 0, 0, 0];
  let [line, start, field, value, weight] = [0, 0, 0, 0, 1];
  for (const sign of `${map.mappings};`) {
    if (sign === "," || sign === ";") {
      if (field > 0 && !(fields[0] <= lengths[line] + 1)) return undefined;
      if (field >= 4 && own[fields[1]]) points.push([start + fields[0], fields[2] + 1, fields[3]]);
      if (sign === ";") [start, fields[0]] = [start + lengths[line++] + 1, 0];
      field = 0;
      continue;
    }
    const digit = VALUES[sign.charCodeAt(0)];
    value += (digit & 31) * weight;
    weight *= 32;
    if (digit & 32) continue;
    fields[field++] += value % 2 ? -(value - 1) / 2 : value / 2;
    [value, weight] = [0, 1];
  }
  return points.sort((one, other) => one[1] - other[1] || one[2] - other[2]);
}

/**
 * For code that is its source: the places on both sides of each function's ends.
 * @param {Range[]} ranges
 * @param {number[]} lengths
 * @param {number} shift
 * @returns {Point[]}
 */
function pointsAtEnds(ranges, lengths, shift) {
  const offsets = ranges.flatMap(([start, end]) => [start - 1, start, end - 1, end]).map((it) => it - shift);
  let [line, start] = [0, 0];
  return [0, ...offsets.filter((it) => it > 0).sort((one, other) => one - other)].map((offset) => {
    while (offset > start + lengths[line]) start += lengths[line++] + 1;
    return [offset, line + 1, offset - start];
  });
}

/**
 * The first and last line and column of each stretch of the source whose code has run, and has not.
 * @param {Point[]} points
 * @param {Range[]} ranges
 * @param {number} length
 * @param {number} shift How much longer the script is at its start than the code.
 */
function stretches(points, ranges, length, shift) {
  const isIdle = new Uint8Array(length + 1);
  const outerFirst = [...ranges].sort((one, other) => one[0] - other[0] || other[1] - one[1] || +one[2] - +other[2]);
  for (const [start, end, hasRun] of outerFirst) isIdle.fill(hasRun ? 0 : 1, start, end);
  /** @type {number[][]} */
  const [live, idle] = [[], []];
  let last;
  for (const [offset, line, column] of points) {
    const list = isIdle[offset + shift] ? idle : live;
    if (list === last) list.splice(-2, 2, line, column);
    else list.push(line, column, line, column);
    last = list;
  }
  return { live: live.join(), idle: idle.join() };
}

module.exports = { inlineMap, lineLengths, pointsAtEnds, pointsOf, stretches };
