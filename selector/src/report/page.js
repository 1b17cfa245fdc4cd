// The views. The address's fragment says which is shown, so that Back and links work.
// The user's text only ever becomes text nodes and attributes.

const FIRST_ROWS = 8;
const MORE_ROWS = 200;
const STATUS = {
  used: "Used by tests",
  unused: "No recorded test used it",
  kept: "No recorded test used it, and rtrace.toml keeps it",
  "outside-tests": "A run used it, though no test depends on that",
};

/** @type {(id: string) => any} */
const byId = (id) => document.getElementById(id);
const folders = buildFolders();
const filesByPath = new Map(files.map((file) => [file.path, file]));
const isUnused = (file) => file.status === "unused";
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const address = (place) => `#${new URLSearchParams(place)}`;
const nameOf = (path) => path.slice(path.lastIndexOf("/") + 1);
let view;

function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 3);
  return `${(bytes / 1000 ** power).toFixed(power && 1)} ${["B", "kB", "MB", "GB"][power]}`;
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const link = (text, place) => element("a", { href: address(place) }, text);
const row = (first, detail) => element("li", {}, first, element("small", {}, detail));
const heading = (title, ...lines) => [element("h2", {}, title), ...lines.map((l) => element("p", {}, l))];
const breakable = (path) => path.split(/(?<=\/)/).flatMap((name) => [name, element("wbr")]);
const fileLink = ({ path }) => element("a", { href: address({ folder: view.folder.path, file: path }) }, ...breakable(path));
const fileRow = (file, detail) => row(fileLink(file), detail);
const usageRow = (file) => fileRow(file, isUnused(file) ? "unused" : count(file.dependents, "test"));
const testLink = (test) => link(test.name, { test: test.name, suite: test.suite });
const testRow = (test) => row(testLink(test), data.suites.length > 1 ? `${test.suite}, ${test.outcome}` : test.outcome);

// A titled list that makes its rows only as they are asked for. An empty one is left out.
function list(id, title, items, toRow, first = FIRST_ROWS) {
  if (items.length === 0) return "";
  const rows = element("ul");
  const more = element("button", { onclick: () => add(MORE_ROWS) });
  function add(number) {
    rows.append(...items.slice(rows.children.length, rows.children.length + number).map(toRow));
    const left = items.length - rows.children.length;
    more.textContent = `Show ${Math.min(left, MORE_ROWS)} more`;
    more.hidden = left === 0;
  }
  add(first);
  const total = element("span", {}, items.length.toLocaleString("en"));
  return element("section", { id }, element("h3", {}, `${title} `, total), rows, more);
}

function folderView(folder) {
  const unused = folder.files.filter(isUnused).sort((a, b) => b.bytes - a.bytes);
  const needed = folder.files.filter((file) => file.status === "used").sort((a, b) => b.dependents - a.dependents);
  const isHere = ([path]) => folder.path === "" || `${path}/`.startsWith(`${folder.path}/`);
  const sentence = (...parts) => element("li", {}, element("span", {}, ...parts));
  const pairs = (rows) => rows.filter(isHere).flatMap((r) => testsAt(r.at(-1)).map((test) => [test, ...r]));
  return [
    ...(folder.path ? heading(folder.path, `${count(folder.files.length, "file")}, ${size(folder.bytes)}`) : []),
    list("most-needed", "Files that most tests depend on", needed, usageRow, 5),
    list("unused", "Unused files", unused, (file) => fileRow(file, size(file.bytes)), 5),
    list("gaps", "Gaps", gaps, (gap) => row(link(gap.message, { gap: gap.message }), count(gap.tests.length, "test"))),
    list("tracked-writes", "Tests that write tracked files", pairs(data.trackedWrites),
      ([test, path]) => sentence(testLink(test), ` writes ${path}`)),
    list("shared-writes", "Tests that read what another wrote", pairs(data.sharedWrites),
      ([test, path, writers]) => sentence(testLink(test), ` reads ${path} from ${writers.slice(0, 3).join(", ")}`,
        writers.length > 3 ? ` and ${writers.length - 3} more` : "")),
    list("sweeps", "Folders used only by a crawler or copy", data.sweeps.filter(isHere),
      ([path, kind, name, number]) => row(
        element("span", {}, link(path, { folder: path }), ` by ${kind} ${name}`), count(number, "file"))),
  ];
}

function fileView(file) {
  const { own, inherited } = testsOf(file);
  const notes = [
    isUnused(file) && file.dependents > 0 && "Tests looked at it, and may need it to be there.",
    file.newer && "It is newer than the recording.",
  ].filter(Boolean);
  return [
    ...heading(file.path, `${size(file.bytes)}. ${STATUS[file.status]}.`, ...notes),
    list("skipped", "Skipped tests that looked at it", file.skipped, testRow),
    list("own", "Tests that touched it", own, testRow, 20),
    list("inherited", "Tests that inherit it", inherited, testRow, 20),
  ];
}

function testView(test, found) {
  const sorted = [...found.keys()].sort((a, b) => a.number - b.number);
  const toRow = (file) => fileRow(file, [...found.get(file).kinds].join(", "));
  return [
    ...heading(test.name, `${test.outcome} in ${test.milliseconds} ms, suite ${test.suite}`),
    list("gaps", "Gaps", gaps.filter((gap) => gap.tests.includes(test)),
      (gap) => row(link(gap.message, { gap: gap.message }), gap.code)),
    list("own", "Files that it touched", sorted.filter((file) => found.get(file).own), toRow, 20),
    list("inherited", "Files that it inherits", sorted.filter((file) => !found.get(file).own), toRow, 20),
  ];
}

function searchView(query) {
  const words = query.toLowerCase().split(" ");
  const matches = (text) => words.every((word) => text.toLowerCase().includes(word));
  const foundFiles = files.filter((file) => matches(file.path));
  const foundTests = tests.filter((test) => matches(test.name));
  view.lit = new Set(foundFiles);
  if (foundFiles.length + foundTests.length === 0) return heading("No file or test matches");
  return [
    list("found-files", "Files", foundFiles, usageRow, 12),
    list("found-tests", "Tests", foundTests, testRow, 20),
  ];
}

function drawCell({ item, x, y, width, height, open }) {
  const isFile = !item.files;
  const name = item.isPool ? count(item.files.length, "small file") : nameOf(item.path);
  const place = isFile ? { folder: view.folder.path, file: item.path } : { folder: item.path };
  const cell = link(width > 36 && height > 15 ? name : "", place);
  const statuses = new Set(isFile ? [item.status] : item.files.map((file) => file.status));
  const share = (100 * item.unused) / item.weight;
  cell.className = open ? "folder" : statuses.size === 1 ? [...statuses][0] : "used";
  if (!open && share > 0 && share < 100) {
    cell.style.background = `linear-gradient(to top, var(--unused) ${share}%, var(--used) 0)`;
  }
  cell.classList.toggle("chosen", item === view.file);
  if (view.lit && !open) cell.classList.toggle("dimmed", !(item.files ?? [item]).some((f) => view.lit.has(f)));
  const detail = isFile ? STATUS[item.status] : `${size(item.unused)} unused`;
  cell.title = `${item.isPool ? name : item.path}\n${size(item.bytes)}. ${detail}`;
  Object.assign(cell.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
  return cell;
}

function drawMap() {
  const map = byId("treemap");
  const box = { x: 0, y: 0, width: map.clientWidth, height: map.clientHeight };
  const cells = document.createDocumentFragment();
  for (const cell of layOut(view.folder, box)) cells.append(drawCell(cell));
  map.replaceChildren(cells);
}

function drawTrail() {
  const names = view.folder.path.split("/").filter(Boolean);
  const steps = names.flatMap((name, depth) => [" / ", link(name, { folder: names.slice(0, depth + 1).join("/") })]);
  byId("trail").replaceChildren(link(data.project, {}), ...steps);
}

function panel(place) {
  const inSuite = (test) => !place.has("suite") || test.suite === place.get("suite");
  const test = tests.find((known) => known.name === place.get("test") && inSuite(known));
  const gap = gaps.find((known) => known.message === place.get("gap"));
  if (view.file) return fileView(view.file);
  if (test) return testView(test, view.lit = filesOf(test));
  if (gap) return [...heading(`Gap: ${gap.code}`, gap.message), list("own", "Tests", gap.tests, testRow, 20)];
  if (place.get("search")) return searchView(place.get("search"));
  return folderView(view.folder);
}

function show() {
  const place = new URLSearchParams(location.hash.slice(1));
  view = { folder: folders.get(place.get("folder")) ?? folders.get(""), file: filesByPath.get(place.get("file")) };
  byId("search").value = place.get("search") ?? "";
  byId("panel").replaceChildren(...panel(place));
  byId("panel").scrollTop = 0;
  drawTrail();
  drawMap();
}

function search() {
  // One search is one step of the history, however many keys it took.
  const step = new URLSearchParams(location.hash.slice(1)).has("search") ? "replaceState" : "pushState";
  history[step](null, "", address({ search: byId("search").value }));
  show();
}

function start() {
  const unused = files.filter(isUnused);
  const withGap = new Set(gaps.flatMap((gap) => gap.tests)).size;
  document.title = `${data.project}: rtrace report`;
  byId("project").textContent = data.project;
  byId("totals").textContent = [
    count(tests.length, "test"),
    `${count(files.length, "file")} (${size(sum(files, "bytes"))})`,
    `${unused.length.toLocaleString("en")} unused (${size(sum(unused, "bytes"))})`,
    withGap ? `gaps in ${count(withGap, "test")}` : "no gaps",
  ].join(" · ");
  byId("doubts").hidden = data.doubts.length === 0;
  byId("doubts").textContent = `The evidence is partial: ${data.doubts.join(", ")}. A file marked unused may be needed.`;
  byId("search").addEventListener("input", search);
  addEventListener("hashchange", show);
  addEventListener("resize", drawMap);
  show();
}

start();
