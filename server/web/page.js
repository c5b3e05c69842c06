// Text from files and users reaches the page only as text nodes. The JSON leaves out empty fields.

const $ = (id) => document.getElementById(id);

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

function table(headings, rows) {
  const row = (tag, cells) => make("tr", "", ...cells.map((cell) => make(tag, "", cell)));
  return make("table", "", make("thead", "", row("th", headings)),
              make("tbody", "", ...rows.map((cells) => row("td", cells))));
}

const code = (text) => make("code", "", text);
const number = (value) => Number(value ?? 0).toLocaleString("en");
const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;
const time = (text) => (text ? new Date(text).toLocaleString() : "");

function size(value) {
  const units = ["bytes", "KiB", "MiB", "GiB"];
  let amount = Number(value ?? 0);
  let unit = 0;
  for (; amount >= 1024 && unit < units.length - 1; ++unit) amount /= 1024;
  return `${amount.toFixed(unit ? 1 : 0)} ${units[unit]}`;
}

// Talking to the daemon.

class NoAnswer extends Error {}

// XMLHttpRequest, unlike fetch, tells how much of a body has been sent.
function send(method, path, body, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, path);
    request.responseType = "json";
    const token = sessionStorage.getItem("token");
    if (token) request.setRequestHeader("Authorization", `Bearer ${encodeURI(token)}`);
    if (onProgress) request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onerror = () => reject(new NoAnswer("The daemon did not answer."));
    request.onload = () => {
      if (request.status === 200 && request.response) return resolve(request.response);
      let message = request.response?.message ?? `The daemon answered ${request.status}.`;
      if (request.status === 401) {
        if (!token) message = "This daemon needs a token. Enter one at the top of the page.";
        $("token-form").hidden = false;
      }
      reject(new Error(message));
    };
    request.send(body);
  });
}

const call = (method, fields) => send("POST", `v1/${method}`, JSON.stringify(fields));

// The daemon hangs up on a larger body that it refuses, and a browser then hides the reply.
const MAX_REFUSED_BODY = 32 * 1024 * 1024;

// For a body that may be that large. `likelyCause` stands in for a hidden reply.
async function sendLarge(method, path, body, likelyCause, onProgress) {
  try {
    return await send(method, path, body, onProgress);
  } catch (error) {
    if (!(error instanceof NoAnswer) || new Blob([body]).size <= MAX_REFUSED_BODY) throw error;
    // This throws if the daemon is really gone.
    await send("GET", "v1/routes");
    throw new Error(`The daemon is up, but the connection was closed. ${likelyCause}`);
  }
}

const latest = new WeakMap();

// Shows in `status` how a request goes. `show` takes its reply and gives the closing words. A later
// request with the same `status` takes its place.
async function track(status, reply, show) {
  latest.set(status, reply);
  status.className = "quiet";
  status.textContent = "Working…";
  try {
    const answer = await reply;
    if (latest.get(status) === reply) status.textContent = show(answer);
  } catch (error) {
    if (latest.get(status) !== reply) return;
    status.className = "bad";
    status.textContent = error.message;
  }
}

function onSubmit(form, action) {
  $(form).addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}

function onFiles(button, input, action) {
  $(button).addEventListener("click", () => $(input).click());
  $(input).addEventListener("change", () => {
    if ($(input).files.length) action([...$(input).files]);
    $(input).value = "";
  });
}

// Crashes.

// A file is sent as it is, since it may be a protobuf tombstone or UTF-16.
let reportFile = null;

function symbolize() {
  const pasted = $("report").value;
  const source = reportFile ? `${reportFile.name}: ` : "";
  const query = new URLSearchParams({
    format: "json",
    hide_runtime: $("hide-runtime").checked,
    with_ids: $("with").value.split(/[\s,]+/).join(","),
  });
  $("crash-result").hidden = true;
  const reply = sendLarge("POST", `v1/crash?${query}`, reportFile ?? pasted,
                          "A crash report may have 16 MiB at most.");
  track($("crash-status"), reply, ({report = {}}) => {
    showReport(report, reportFile ? null : new Set(pasted.split("\n")));
    const crashes = report.crashes ?? [];
    const fingerprint = crashes.length === 1 && crashes[0].fingerprint;
    return `${source}${count(report.frame_count ?? 0, "frame")} in ` +
        count(crashes.length, "crash", "crashes") +
        (fingerprint ? `, with the fingerprint ${fingerprint}.` : ".") +
        (report.ask_again ? " Some builds are not ready; symbolize it again." : "");
  });
}

// Marks the lines that are not among `original`.
function showReport(report, original) {
  const text = document.createDocumentFragment();
  let plain = "";
  for (const line of (report.text ?? "").replace(/\n$/, "").split("\n")) {
    if (original && !original.has(line)) {
      const words = line.trimStart();
      text.append(plain + line.slice(0, line.length - words.length), make("mark", "", words));
      plain = "\n";
    } else {
      plain += `${line}\n`;
    }
  }
  text.append(plain);
  $("symbolized").replaceChildren(text);
  $("notes").replaceChildren(...(report.notes ?? []).map((note) => make("li", "", note)));
  $("crash-result").hidden = false;
  $("symbolize").scrollIntoView();
}

function openReport([file]) {
  reportFile = file;
  $("report").value = "";
  $("report").placeholder = file.name;
  symbolize();
}

onSubmit("crash-form", symbolize);
onFiles("open-report", "report-file", openReport);
$("report").addEventListener("input", () => {
  reportFile = null;
  $("report").placeholder = "";
});
$("report").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) symbolize();
});
$("hide-runtime").addEventListener("change", () => {
  if (!$("crash-result").hidden) symbolize();
});

// Builds.

function indexText(index) {
  if (index.status !== "MODULE_STATUS_OK") return index.message ?? "";
  const parts = [
    index.has_names && "function names",
    index.has_lines && "files and lines",
    index.has_inlined_frames && "inlined frames",
  ].filter(Boolean);
  return `${parts.join(", ") || "no symbols of its own"} (${size(index.size)})`;
}

function buildDetails(build) {
  const index = build.index ?? {};
  const lacks = (group) => `${count(group.count, `${group.kind} file`)}, such as ${group.first_id}`;
  const facts = [
    ["Index", [indexText(index)]],
    ["Lacks", index.missing?.map(lacks)],
    ["Warnings", index.warnings],
    ["Mappings", build.mapping_ids],
    ["Aliases", build.aliases],
  ].filter(([, lines]) => lines?.length);
  const tables = [table(["File", "Holds", "Size", "Uploaded", "By"], build.files.map((file) => [
    file.name,
    file.contents?.join(", ") ?? file.format,
    size(file.size),
    time(file.upload_time),
    (file.token_name ?? file.uploader ?? "") + (file.contributed ? " (contributed)" : ""),
  ]))];
  if (build.members) {
    tables.push(table(["Member", "Build", "Size"], build.members.map((member) => [
      member.name,
      member.error ? make("span", "bad", member.error) : code(member.id),
      size(member.size),
    ])));
  }
  const terms = facts.flatMap(
      ([name, lines]) => [make("dt", "", name), make("dd", "", lines.join("\n"))]);
  return [make("dl", "", ...terms), make("div", "scroll", ...tables)];
}

// Its index is asked for only when it is opened, since that may start a conversion.
function buildCard(build) {
  const files = build.files ?? [];
  const contents = new Set(files.flatMap((file) => file.contents ?? [file.format]));
  const summary = make(
      "summary", "", make("strong", "", files[0]?.name ?? "A damaged record"), code(build.id),
      make("span", "quiet", build.architecture ?? ""),
      make("span", "", ...[...contents].map((content) => make("span", "tag", content))));
  const body = make("div", "");
  const card = make("details", "", summary, body);
  card.addEventListener("toggle", () => {
    if (!card.open) return;
    const status = make("p", "");
    body.replaceChildren(status);
    track(status, call("GetBuild", {id: build.id, wait: true}), (answer) => {
      status.replaceWith(...buildDetails(answer.build));
      return "";
    });
  });
  return card;
}

let showMore = () => {};

function listBuilds(query = $("query").value.trim(), pageToken = "") {
  const reply = query ?
      send("GET", `v1/search?${new URLSearchParams({q: query, page_token: pageToken})}`) :
      call("ListBuilds", {page_size: 50, page_token: pageToken});
  if (!pageToken) $("build-list").replaceChildren();
  $("more").hidden = true;
  track($("builds-status"), reply, ({builds = [], next_page_token: next}) => {
    const items = builds.map((build) => make("li", "", buildCard(build)));
    $("build-list").append(...items);
    if (pageToken) items[0]?.querySelector("summary").focus();
    $("more").hidden = !next;
    showMore = () => listBuilds(query, next);
    const shown = $("build-list").childElementCount;
    if (shown) return next ? `The first ${count(shown, "build")}.` : `${count(shown, "build")}.`;
    return query ? "No build has that ID, or a native file of that name." : "No builds are stored.";
  });
}

onSubmit("search-form", listBuilds);
$("more").addEventListener("click", () => showMore());

function listMissing() {
  $("wanted").replaceChildren();
  track($("missing-status"), call("ListWanted", {}), ({builds}) => {
    if (!builds) return "None is missing.";
    const rows = builds.map(
        (b) => [b.name ?? "", code(b.id), number(b.address_count), time(b.last_time)]);
    $("wanted").append(table(["Name", "ID", "Addresses", "Last asked for"], rows));
    return "";
  });
}

// Uploads.

let lastUpload = Promise.resolve();

async function uploadOne(file, status) {
  // A refused token shows here, whatever the file's size.
  await call("FindMissing", {});
  const likelyCause = "The file probably passes telesymd's --quota or --max-upload-size, or a " +
      "proxy's limit. `telesym upload` gives the daemon's reason.";
  const path = `v1/files/${encodeURIComponent(file.name)}`;
  return sendLarge("PUT", path, file, likelyCause, (part) => {
    status.textContent = part < 1 ? `Sending, ${Math.floor(part * 100)}%` : "Indexing…";
  });
}

function upload(files) {
  const items = files.map((file) => {
    const status = make("p", "");
    const item = make("li", "", make("strong", "", file.name), " ",
                      make("span", "quiet", size(file.size)), status);
    const reply = lastUpload.then(() => uploadOne(file, status));
    lastUpload = reply.catch(() => {});
    track(status, reply, (answer) => {
      const refused = (answer.builds[0].members ?? []).filter((member) => member.error);
      item.append(...answer.builds.map(buildCard),
                  ...refused.map((member) => make("p", "bad", `${member.name}: ${member.error}`)));
      return answer.already_stored ? "Already stored." : "Stored.";
    });
    return item;
  });
  $("uploads").prepend(...items);
}

onFiles("choose", "files", upload);

// The frame around the views.

const VIEWS = new Map([
  ["crash", {drop: openReport}],
  ["upload", {drop: upload}],
  ["builds", {load: listBuilds}],
  ["missing", {load: listMissing}],
]);
const viewName = () => (VIEWS.has(location.hash.slice(1)) ? location.hash.slice(1) : "crash");

function showView() {
  for (const link of document.querySelectorAll("nav a")) {
    const name = link.hash.slice(1);
    link.ariaCurrent = name === viewName() ? "page" : null;
    $(`${name}-view`).hidden = name !== viewName();
  }
  VIEWS.get(viewName()).load?.();
}

const hasFiles = (event) => event.dataTransfer.types.includes("Files");

addEventListener("hashchange", showView);
addEventListener("dragover", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  if (!VIEWS.get(viewName()).drop) event.dataTransfer.dropEffect = "none";
  document.body.classList.add("dragging");
});
addEventListener("dragleave", () => document.body.classList.remove("dragging"));
addEventListener("drop", (event) => {
  document.body.classList.remove("dragging");
  if (!hasFiles(event)) return;
  event.preventDefault();
  VIEWS.get(viewName()).drop?.([...event.dataTransfer.files]);
});

function showTokenState() {
  $("token").value = "";
  $("token").placeholder = sessionStorage.getItem("token") ? "Set for this tab" : "Needed";
}

onSubmit("token-form", () => {
  sessionStorage.setItem("token", $("token").value.trim());
  showTokenState();
  showView();
});

showTokenState();
showView();
send("GET", "v1/routes").then((answer) => ($("token-form").hidden = !answer.needs_token));
