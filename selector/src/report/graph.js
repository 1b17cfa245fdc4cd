// The index, and the walks from a test to its files and back.
"use strict";

const ACCESS_KINDS = ["read", "exec", "load", "stat", "list", "absent", "link", "write"];
const data = JSON.parse(document.getElementById("data").textContent);

const tests = data.tests.map(([name, suite, outcome, milliseconds, scope]) => (
  { name, suite: data.suites[suite], outcome, milliseconds, scope }
));
const testsAt = (positions) => positions.map((position) => tests[position]);
const files = data.files.map(([path, bytes, status, dependents, newer, skipped], number) => (
  { number, path, bytes, status, dependents, newer, skipped: testsAt(skipped) }
));
const scopes = data.scopes.map(([sets, uses]) => ({ sets, uses, users: [] }));
scopes.forEach((scope, user) => scope.uses.forEach((used) => scopes[used].users.push(user)));

const fileOf = (access) => files[Math.floor(access / ACCESS_KINDS.length)];
const kindOf = (access) => ACCESS_KINDS[access % ACCESS_KINDS.length];

// A set's iterator also visits what is added on the way.
function walk(starts, direction) {
  const reached = new Set(starts);
  for (const scope of reached) scopes[scope][direction].forEach((next) => reached.add(next));
  return reached;
}

function testsReaching(starts) {
  const reached = walk(starts, "users");
  return tests.filter((test) => reached.has(test.scope));
}

// The tests that touched a file themselves, and those that inherit it.
function testsOf(file) {
  const holds = data.sets.map((set) => set.some((access) => fileOf(access) === file));
  const holders = new Set([...scopes.keys()].filter((s) => scopes[s].sets.some((set) => holds[set])));
  const all = testsReaching(holders);
  return {
    own: all.filter((test) => holders.has(test.scope)),
    inherited: all.filter((test) => !holders.has(test.scope)),
  };
}

// A map from each file of a test to how it was touched.
function filesOf(test) {
  const found = new Map();
  const seenSets = new Set();
  for (const scope of walk([test.scope], "uses")) {
    for (const set of scopes[scope].sets.filter((set) => !seenSets.has(set))) {
      seenSets.add(set);
      for (const access of data.sets[set]) {
        const file = fileOf(access);
        if (!found.has(file)) found.set(file, { own: scope === test.scope, kinds: new Set() });
        found.get(file).kinds.add(kindOf(access));
      }
    }
  }
  return found;
}

const gaps = data.gaps.map(([code, message, holders]) => (
  { code, message, tests: testsReaching(holders) }
));
