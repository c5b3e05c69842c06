// Draws a call tree with callers above their callees. The canvas is only as tall as the window,
// and nothing recurses, so neither the number of nodes nor their depth matters much.
'use strict';

const ROW = 20;
const MIN_WIDTH = 0.5;  // A narrower node is not drawn, nor is anything below it.
const FONT = '12px system-ui, sans-serif';
const element = (id) => document.getElementById(id);
const [graph, canvas, search, tooltip] = ['graph', 'canvas', 'search', 'tooltip'].map(element);

// `nodes` has four numbers for each node, in preorder: function, depth, inlined and self.
const profile = JSON.parse(element('profile').textContent);
const functions =
    profile.functions.map(([name, module, file, resolved]) => ({name, module, file, resolved}));
const ALL = {name: 'all', module: '', file: '', resolved: false};
const count = profile.nodes.length / 4;
const functionOf = (node) => node === 0 ? ALL : functions[profile.nodes[4 * node]];
const depthOf = (node) => profile.nodes[4 * node + 1];
const isInlined = (node) => profile.nodes[4 * node + 2] === 1;
const selfOf = (node) => profile.nodes[4 * node + 3];

const parents = new Uint32Array(count);
const ends = new Uint32Array(count);  // The first node after each one's descendants.
const totals = new Float64Array(count);
const lefts = new Float64Array(count);  // In the profile's unit.

function layOut() {
  const path = [];
  for (let node = 0; node < count; node++) {
    path[depthOf(node)] = node;
    parents[node] = node === 0 ? 0 : path[depthOf(node) - 1];
  }
  for (let node = count - 1; node >= 0; node--) {
    totals[node] += selfOf(node);
    ends[node] = Math.max(ends[node], node + 1);
    if (node === 0) break;
    totals[parents[node]] += totals[node];
    ends[parents[node]] = Math.max(ends[parents[node]], ends[node]);
  }
  const used = new Float64Array(count);
  for (let node = 1; node < count; node++) {
    lefts[node] = lefts[parents[node]] + used[parents[node]];
    used[parents[node]] += totals[node];
  }
}

let zoomed = 0;
let selected = 0;
let rows = [];  // For each depth, the nodes that the zoom shows.
let matches = [];  // Heaviest first.
let matchesBefore = null;  // While searching: how many matches precede each node.

const SCALES = new Map([
  ['nanoseconds', [1000, ['ns', 'µs', 'ms', 's']]],
  ['bytes', [1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB']]],
]);

function amount(value) {
  const [step, units] =
      SCALES.get(profile.unit) ?? [1, [profile.unit === 'count' ? '' : profile.unit]];
  let unit = 0;
  for (; value >= step && unit + 1 < units.length; unit++) value /= step;
  return `${value.toLocaleString('en', {maximumFractionDigits: 2})} ${units[unit]}`.trim();
}

const share = (value) => `${(totals[0] ? 100 * value / totals[0] : 0).toFixed(2)}%`;
const cost = (value) => `${amount(value)} (${share(value)})`;
const nameOf = (node) => functionOf(node).name + (isInlined(node) ? ' (inlined)' : '');
const costsOf = (node) => `Total ${cost(totals[node])}, self ${cost(selfOf(node))}`;
const isDark = () => document.documentElement.classList.contains('dark');

// A node's left edge and width in pixels.
function span(node) {
  const width = graph.clientWidth;
  if (depthOf(node) <= depthOf(zoomed)) return [0, width];
  const scale = width / totals[zoomed];
  return [(lefts[node] - lefts[zoomed]) * scale, totals[node] * scale];
}

function findRows() {
  rows = [];
  for (let node = zoomed; node !== 0; node = parents[node]) rows.push([node]);
  rows.push([0]);
  rows.reverse();
  const least = MIN_WIDTH * totals[zoomed] / graph.clientWidth;
  for (let node = zoomed + 1; node < ends[zoomed];) {
    const shows = totals[node] >= least || (node <= selected && selected < ends[node]);
    if (shows) (rows[depthOf(node)] ??= []).push(node);
    node = shows ? node + 1 : ends[node];
  }
  element('extent').style.height = `${rows.length * ROW}px`;
}

function hash(text) {
  let value = 0;
  for (let i = 0; i < Math.min(text.length, 64); i++) value = value * 31 + text.charCodeAt(i) | 0;
  return Math.imul(value, 0x9e3779b1) >>> 8;
}

function colorOf(node) {
  const {name, module, resolved} = functionOf(node);
  const dark = isDark();
  if (matchesBefore) {
    if (matchesBefore[node + 1] > matchesBefore[node]) return dark ? '#9b2fae' : '#ea96f5';
    const leadsToMatch = matchesBefore[ends[node]] > matchesBefore[node];
    return leadsToMatch ? (dark ? '#4a3b52' : '#e6d8ea') : (dark ? '#2c2e33' : '#ebebe9');
  }
  if (!resolved) return dark ? '#4a4d55' : '#d2d2d0';
  const hue = (module === '[kernel.kallsyms]' ? 180 : 8) + hash(name) % 40;
  const lightness = (dark ? 27 : 68) + (hash(name) >> 8) % 9;
  return `hsl(${hue} ${dark ? 62 : 88}% ${lightness}%)`;
}

// A name, then a C++ or Rust one without its brackets' contents, then without its outer scopes.
function shorterForms(name) {
  let bare = '';
  let depth = 0;
  for (const character of name.replaceAll('(anonymous namespace)::', '')) {
    if ('<('.includes(character)) depth++;
    if (depth === 0) bare += character;
    if ('>)'.includes(character)) depth--;
  }
  const scopes = bare.split('::');
  if (depth !== 0 || scopes.length < 2 || scopes[0] === '') return [name];
  return [name, bare, scopes.slice(-2).join('::'), scopes.at(-1)];
}

function drawNode(pen, node, top, ink) {
  const [left, width] = span(node);
  pen.globalAlpha = depthOf(node) < depthOf(zoomed) ? 0.6 : 1;
  pen.fillStyle = colorOf(node);
  pen.fillRect(left, top, width > 3 ? width - 1 : width, ROW - 1);
  pen.globalAlpha = 1;
  if (width < 28) return;
  pen.font = isInlined(node) ? `italic ${FONT}` : FONT;
  const forms = functionOf(node).forms ??= shorterForms(functionOf(node).name);
  const fits = (form) => form.length < width / 3 && pen.measureText(form).width <= width - 9;
  const name = forms.find(fits) ?? forms.at(-1);
  let text = name.slice(0, width / 3);
  for (let size = text.length; size > 0;) {
    const excess = pen.measureText(text).width / (width - 9);
    if (excess <= 1) break;
    size = Math.min(size - 1, Math.floor(size / excess));
    text = `${name.slice(0, size)}…`;
  }
  pen.fillStyle = ink;
  pen.fillText(text, left + 4, top + ROW / 2);
}

function draw() {
  const [width, height] = [graph.clientWidth, Math.min(graph.clientHeight, rows.length * ROW)];
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext('2d');
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.textBaseline = 'middle';
  const ink = getComputedStyle(document.body).color;
  const scroll = graph.scrollTop;
  for (const row of rows.slice(scroll / ROW, (scroll + height) / ROW + 1)) {
    for (const node of row) drawNode(pen, node, depthOf(node) * ROW - scroll, ink);
  }
  const [left, size] = span(selected);
  pen.strokeStyle = ink;
  pen.lineWidth = document.activeElement === graph ? 2 : 1;
  pen.strokeRect(left + 1, depthOf(selected) * ROW - scroll + 1, Math.max(size - 3, 1), ROW - 3);
}

// Selects `node`, and zooms to `zoom` or as far out from it as it takes to show the node.
function show(node, zoom = zoomed) {
  const above = (a, b) => a <= b && b < ends[a];
  while (!above(zoom, node)) zoom = parents[zoom];
  [selected, zoomed] = [node, zoom];
  findRows();
  const top = depthOf(node) * ROW;
  const room = Math.min(3 * ROW, graph.clientHeight / 3);
  graph.scrollTop =
      Math.max(Math.min(graph.scrollTop, top - room), top + ROW + room - graph.clientHeight);
  element('reset').disabled = zoomed === 0;
  element('status').textContent = `${costsOf(node)}: ${nameOf(node)}`;
  tooltip.hidden = true;
  draw();
}

function nodeAt(event) {
  const box = canvas.getBoundingClientRect();
  const x = event.clientX - box.left;
  const row = rows[Math.floor((event.clientY - box.top + graph.scrollTop) / ROW)] ?? [];
  return row.find((node) => {
    const [left, width] = span(node);
    return left <= x && x < left + width;
  });
}

function showTooltip(event) {
  const node = nodeAt(event);
  tooltip.hidden = node === undefined;
  canvas.style.cursor = tooltip.hidden ? '' : 'pointer';
  if (tooltip.hidden) return;
  const {module, file} = functionOf(node);
  const name = nameOf(node);
  const title = name.length > 1000 ? `${name.slice(0, 1000)}…` : name;
  const lines = [title, costsOf(node), module, file];
  tooltip.replaceChildren(...lines.filter(Boolean).map(
      (textContent) => Object.assign(document.createElement('div'), {textContent})));
  tooltip.style.left = '0';
  const {width, height} = tooltip.getBoundingClientRect();
  const below = event.clientY + 16;
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - width - 4))}px`;
  const above = Math.max(0, event.clientY - 12 - height);
  tooltip.style.top = `${below + height < innerHeight ? below : above}px`;
}

function find() {
  const wanted = search.value.toLowerCase();
  const found = new Set(functions.filter(({name}) => name.toLowerCase().includes(wanted)));
  matches = [];
  matchesBefore = wanted ? new Uint32Array(count + 1) : null;
  let sum = 0;
  for (let node = 0, counted = 0; wanted && node < count; node++) {
    if (found.has(functionOf(node))) {
      matches.push(node);
      // A match below another is in that one's total already.
      if (node >= counted) [sum, counted] = [sum + totals[node], ends[node]];
    }
    matchesBefore[node + 1] = matches.length;
  }
  matches.sort((a, b) => totals[b] - totals[a]);
  const noun = matches.length === 1 ? 'match' : 'matches';
  element('matches').textContent = wanted && `${matches.length} ${noun}, ${share(sum)}`;
  draw();
}

function showMatch(backwards) {
  if (matches.length === 0) return;
  const at = matches.indexOf(selected);
  const next = backwards ? Math.max(at, 0) - 1 : at + 1;
  const node = matches.at(next % matches.length);
  show(node);
  if (span(node)[1] < 28) show(node, node);
}

function heaviestChild(parent) {
  let best = parent;
  for (let node = parent + 1; node < ends[parent]; node = ends[node]) {
    if (best === parent || totals[node] > totals[best]) best = node;
  }
  return best;
}

function neighbor(step) {
  const row = rows[depthOf(selected)];
  return row[row.indexOf(selected) + step] ?? selected;
}

function reset() {
  search.value = '';
  find();
  show(0, 0);
  graph.focus();
}

const KEYS = new Map(Object.entries({
  ArrowUp: () => show(parents[selected]),
  ArrowDown: () => show(heaviestChild(selected)),
  ArrowLeft: () => show(neighbor(-1)),
  ArrowRight: () => show(neighbor(1)),
  Enter: () => show(selected, selected),
  Backspace: () => show(selected, parents[zoomed]),
  Escape: reset,
  '/': () => search.select(),
  n: () => showMatch(false),
  N: () => showMatch(true),
}));

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === search && event.key === 'Enter') {
    showMatch(event.shiftKey);
    graph.focus();
  } else if (event.target === search && event.key !== 'Escape') {
    return;
  } else if (!KEYS.has(event.key) || (event.key === 'Enter' && event.target.tagName === 'BUTTON')) {
    return;
  } else {
    KEYS.get(event.key)();
  }
  event.preventDefault();
}

function setTheme(dark) {
  document.documentElement.classList.toggle('dark', dark);
  element('theme').textContent = dark ? 'Light' : 'Dark';
  draw();
}

layOut();
document.title = `${profile.title}: flame graph`;
element('title').textContent = profile.title;
element('total').textContent = totals[0] ? `${profile.type}: ${amount(totals[0])}` : 'No samples';
show(0);
const systemTheme = matchMedia('(prefers-color-scheme: dark)');
setTheme(systemTheme.matches);
systemTheme.addEventListener('change', () => setTheme(systemTheme.matches));
element('theme').addEventListener('click', () => setTheme(!isDark()));
element('reset').addEventListener('click', () => {
  show(0, 0);
  graph.focus();
});
search.addEventListener('input', find);
document.addEventListener('keydown', onKey);
canvas.addEventListener('mousemove', showTooltip);
canvas.addEventListener('mouseleave', () => tooltip.hidden = true);
canvas.addEventListener('click', (event) => {
  const node = nodeAt(event);
  if (node !== undefined) show(node, node);
});
for (const type of ['scroll', 'focus', 'blur']) graph.addEventListener(type, draw);
graph.addEventListener('scroll', () => tooltip.hidden = true);
new ResizeObserver(() => {
  findRows();
  draw();
}).observe(graph);
graph.focus();
