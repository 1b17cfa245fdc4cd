// Folders and files as nested rectangles, each with an area in proportion to its bytes.

const HEADING = 17;
const INSET = 3;
// Anything with fewer square pixels is pooled, so the page's size depends only on the screen's.
const SMALLEST_AREA = 120;

function buildFolders() {
  const folder = (path) => ({ path, children: [], bytes: 0, weight: 0, unused: 0, files: [] });
  const folders = new Map([["", folder("")]]);
  for (const file of files) {
    file.weight = Math.max(file.bytes, 1);
    file.unused = file.status === "unused" ? file.weight : 0;
    let child = file;
    let isNew = true;
    while (child.path !== "") {
      const path = child.path.slice(0, Math.max(child.path.lastIndexOf("/"), 0));
      const isKnown = folders.has(path);
      if (!isKnown) folders.set(path, folder(path));
      const parent = folders.get(path);
      if (isNew) parent.children.push(child);
      parent.files.push(file);
      for (const total of ["bytes", "weight", "unused"]) parent[total] += file[total];
      [child, isNew] = [parent, !isKnown];
    }
  }
  folders.forEach(({ children }) => children.sort((a, b) => b.weight - a.weight));
  return folders;
}

const sum = (items, key) => items.reduce((total, item) => total + item[key], 0);

// Lays rows along the shorter side, and ends each row where its cells are closest to square.
function squarify(items, { x, y, width, height }) {
  const cells = [];
  const scale = (width * height) / sum(items, "weight");
  for (let start = 0; start < items.length;) {
    const side = Math.min(width, height);
    const worst = (area, last) => Math.max(
      (side ** 2 * items[start].weight * scale) / area ** 2,
      area ** 2 / (side ** 2 * last.weight * scale),
    );
    let end = start + 1;
    let area = items[start].weight * scale;
    for (; end < items.length; end++) {
      const larger = area + items[end].weight * scale;
      if (worst(larger, items[end]) > worst(area, items[end - 1])) break;
      area = larger;
    }
    const thickness = area / side;
    const upright = width >= height;
    let offset = 0;
    for (const item of items.slice(start, end)) {
      const length = (item.weight * scale) / thickness;
      cells.push(upright
        ? { item, x, y: y + offset, width: thickness, height: length }
        : { item, x: x + offset, y, width: length, height: thickness });
      offset += length;
    }
    if (upright) [x, width] = [x + thickness, width - thickness];
    else [y, height] = [y + thickness, height - thickness];
    start = end;
  }
  return cells;
}

// The cells of a folder, each before those within it. An `open` cell has others drawn over it.
function* layOut(folder, box) {
  const smallest = (SMALLEST_AREA * folder.weight) / (box.width * box.height);
  const items = folder.children.filter((child) => child.weight >= smallest);
  const small = folder.children.slice(items.length);
  if (small.length > 0) {
    const [bytes, weight, unused] = ["bytes", "weight", "unused"].map((total) => sum(small, total));
    const pooled = small.flatMap((child) => child.files ?? [child]);
    items.push({ path: folder.path, isPool: true, files: pooled, bytes, weight, unused });
    items.sort((a, b) => b.weight - a.weight);
  }
  for (const cell of squarify(items, box)) {
    const open = Boolean(cell.item.children) && cell.width > 40 && cell.height > 2 * HEADING;
    yield { ...cell, open };
    if (open) {
      yield* layOut(cell.item, {
        x: cell.x + INSET,
        y: cell.y + HEADING,
        width: cell.width - 2 * INSET,
        height: cell.height - HEADING - INSET,
      });
    }
  }
}
