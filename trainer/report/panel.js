// The panel of both pages, which says why a span is tagged or not. On a narrow screen it lies over the page's foot.

let chosen = null; // the element, or the range of text, that the panel is about

function choose(target) {
  chosen?.classList?.remove("chosen");
  chosen = target;
  chosen?.classList?.add("chosen");
}

function choosable(node, show) {
  node.tabIndex = 0;
  node.onclick = node.onkeydown = (event) => {
    if (event.type === "keydown" ? !["Enter", " "].includes(event.key) : !getSelection().isCollapsed && isSelecting) return;
    event.stopPropagation();
    event.preventDefault();
    choose(node);
    show();
  };
  return node;
}

let isSelecting = false; // whether the selection has changed since the pointer went down
addEventListener("pointerdown", () => (isSelecting = false));
document.addEventListener("selectionchange", () => (isSelecting = true));

function showPanel(...nodes) {
  $("panel").replaceChildren(...nodes);
  $("aside").classList.add("open");
  $("panel").scrollTop = 0;
  if (!chosen || getComputedStyle($("aside")).position !== "fixed") return;
  const { top, bottom } = chosen.getBoundingClientRect();
  scrollBy(0, Math.max(0, Math.min(top, bottom + 16 - $("aside").getBoundingClientRect().top)));
}

// Empties the panel. Each page has its own `HINT`, and may listen for "panelclosed".
function closePanel() {
  if ($("aside").contains(document.activeElement)) chosen?.focus?.({ preventScroll: true });
  choose(null);
  $("panel").replaceChildren(quiet(HINT));
  $("aside").classList.remove("open");
  dispatchEvent(new Event("panelclosed"));
}
$("close").onclick = closePanel;
addEventListener("keydown", (event) => event.key === "Escape" && closePanel());

// Why a span is tagged

const RULES = { always: "an --always rule", never: "a --never rule", sentence: "the labels that this sentence was added with" };
$("threshold").append(data.threshold ? `Threshold\u00a0${data.threshold}` : "No threshold: the likeliest answer counts");
$("threshold").append(...data.type_thresholds.map(([type, own]) => `; ${type}\u00a0${own}`));

const heading = (text) => html("h2", {}, text);
const excludes = (a, b) => ({ flat: true, nested: (a.start - b.start) * (a.end - b.end) > 0 })[data.decoding] && overlap(a, b);

// Returns one sentence on why the span is tagged or not. `mentions` are those that were found in its text.
function reason(found, mentions) {
  const threshold = new Map(data.type_thresholds).get(found.type) ?? data.threshold;
  const passes = threshold ? found.score >= threshold : found.score > found.no_entity_score;
  const bar = threshold ? `the threshold of ${threshold}` : "that of no entity";
  if (found.predicted) return passes ? `Tagged: its score reaches ${bar}.` : `Tagged: its likeliest types together reach ${bar}.`;
  if (data.is_dictionary && !found.score && !found.steps?.length) return "Not tagged: no name of the dictionary is close enough.";
  const exact = Number(found.score.toFixed(2)) === threshold ? ` of ${found.score}` : ""; // rounded, it would seem to pass
  if (!passes) return `Not tagged: its score${exact} is below ${bar}.`;
  const rival = mentions.find((mention) => excludes(mention, found));
  const why = rival ? "a mention that overlaps it was kept" : "the model did not take its first and last word for a mention's edges";
  return `Not tagged, though its score reaches ${bar}: ${why}.`;
}

// Returns the nodes that say what a span came out as, and why. `found` has the fields of an Explanation.
function verdict(found, mentions) {
  const { type, correction, predicted, rule } = found;
  const [score, plain, nothing] = [found.score, found.score_without_graph, found.no_entity_score].map((n) => n.toFixed(2));
  const added = correction ? `; ${correction > 0 ? "+" : ""}${correction.toFixed(2)} from added sentences` : "";
  const label = predicted ? chip(type, type) : html("span", { class: "mention none" }, "no entity");
  if (rule) {
    const own = `The ${data.is_dictionary ? "dictionary" : "model"} alone: no entity ${nothing}${predicted ? "" : `; ${type} ${score}`}${added}`;
    return html("p", {}, label, ` by ${RULES[rule]}`, quiet(own));
  }
  const weighed = found.weighing ? quiet(`${found.weighing} The network alone gives ${found.score_without_dictionary.toFixed(2)}.`) : "";
  const without = found.neighbors.length && !weighed ? ` (${plain} without its neighbors)` : "";
  const other = data.is_dictionary && !found.score ? "" : `; as ${type} ${score}${without}`;
  const figures = predicted ? `${score}${without}; no entity ${nothing}` : nothing + other;
  return html("p", {}, label, ` ${figures}${added}`, html("div", {}, reason(found, mentions)), weighed);
}

// Returns the node that says what a span is linked to, and by which name.
function concept({ candidates = [], steps = [], abbreviations, gold_concept, ...link }) {
  const others = candidates.filter((one) => one.concept !== link.concept && one.score >= 0.005).slice(0, 2);
  const parts = [
    link.concept && html("div", {}, html("strong", {}, isolated(link.concept_name)), ` (${link.concept}) ${link.concept_score.toFixed(2)}`),
    !link.concept && candidates.length && html("div", {}, "No concept is close enough"),
    link.matched_name && quiet("By the name “", isolated(link.matched_name), "”"),
    ...steps.map((step) => quiet(`Step: ${step}`)),
    steps.length && quiet("A step with a plus makes the match likelier, and one with a minus less likely."),
    ...Object.entries(abbreviations ?? {}).map(([short, long]) => quiet(isolated(short), " is read as “", isolated(long), "”")),
    ...others.map((one) => quiet("Candidate: ", isolated(one.name), ` (${one.concept}) ${one.score.toFixed(2)}`)),
    gold_concept && quiet(`Labelled ${gold_concept}`),
  ].filter(Boolean);
  return parts.length ? html("div", { class: "concept" }, parts) : "";
}

// Its neighbors

// Returns a sentence with its mention marked. `found` is an Example, or only its sentence.
function example(found, type) {
  if (!Array.isArray(found)) return found ? html("div", { class: "quiet example" }, found) : "";
  const [letters, start, end] = [Array.from(found[0]), found[1], found[2]];
  const part = (...range) => letters.slice(...range).join("");
  return html("div", { class: "quiet example" }, part(0, start), chip(type, part(start, end)), part(end));
}

function origin({ mentions, listed, example: found }) {
  const doc = Array.isArray(found) && found[3] ? `, as in ${found[3]}` : "";
  if (!mentions && !listed) return "in the dictionary";
  return [listed && "a listed term", mentions && counted(mentions, "mention")].filter(Boolean).join(", ") + doc;
}

function star(type, entities) {
  const [width, step] = [410, 24];
  const height = step * entities.length;
  const dot = (cx, cy, r, own) => svg("circle", { cx, cy, r, fill: `hsl(${hue(own)} 70% 70%)` });
  const parts = entities.map((entity, n) => {
    const y = step * (n + 0.5);
    const letters = Array.from(entity.written);
    return [
      svg("path", { d: `M14 ${height / 2} C70 ${height / 2} 60 ${y} 115 ${y}`, "stroke-width": 0.7 + 7 * (entity.attention ?? 0.1) }),
      dot(115, y, 7, entity.type),
      svg("text", { x: 128, y: y + 4 }, `\u2068${letters.slice(0, 42).join("")}${letters.length > 42 ? "…" : ""}\u2069`),
    ];
  });
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, width, "aria-hidden": true }, ...parts, dot(14, height / 2, 10, type));
}

// Returns the nodes that show `entities`, which have the fields of a Neighbor.
function neighbors(type, entities) {
  if (!entities.length) return data.is_dictionary ? [] : [quiet("It has no neighbors among the known entities.")];
  const list = entities.map((entity) => {
    const figures = "attention" in entity ? `attention ${entity.attention.toFixed(2)}, edge ${entity.weight.toFixed(2)}, ` : "";
    return html("div", { class: "neighbor" }, typed(entity.written, entity.type), quiet(figures + origin(entity)), example(entity.example, entity.type));
  });
  const terms = " Attention is the share that the model gave to each, out of 1. Edge is larger, the more pieces of words the two share.";
  const about = quiet("Known entities that are like it.", "attention" in entities[0] ? terms : "");
  return [html("h3", {}, "Neighbors"), about, star(type, entities), ...list];
}

const evidence = (found, mentions) => [verdict(found, mentions), concept(found), ...neighbors(found.type, found.neighbors)];
