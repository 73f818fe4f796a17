// Renders the details of an expanded row. User text becomes text nodes, never markup.
const CONTROL = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

function escapeControls(text) {
  const escapeCharacter = (c) => "\\u" + c.charCodeAt(0).toString(16).padStart(4, "0");
  return text.replaceAll("\r\n", "\n").replace(CONTROL, escapeCharacter);
}

function createElement(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(
    ...children.map((child) => (typeof child === "string" ? escapeControls(child) : child)),
  );
  return element;
}

function formatCount(count) {
  return count.toLocaleString("en");
}

// Split a text into segments. Those at odd indexes are highlighted.
function splitHighlights({ text, marks }, words) {
  if (marks?.length) {
    const characters = Array.from(text); // marks index code points, not UTF-16 units
    const boundaries = [0, ...marks.flat(), characters.length];
    const segments = boundaries
      .slice(1)
      .map((end, index) => characters.slice(boundaries[index], end).join(""));
    // A highlighted line break would be invisible.
    return segments.map((segment, index) =>
      index % 2 ? segment.replace(/\r?\n/g, "\u21b5\n") : segment,
    );
  }
  return words.length ? text.split(createHighlightPattern(words)) : [text];
}

function renderPassage(passage, words) {
  const text = createElement("p", { dir: "auto" });
  splitHighlights(passage, words).forEach((segment, index) =>
    text.append(index % 2 ? createElement("mark", {}, segment) : escapeControls(segment)),
  );
  return createElement("div", { class: "passage" }, createElement("h3", {}, passage.label), text);
}

function renderSideBySide(columns) {
  return createElement("div", { class: "compared" }, ...columns);
}

// Render one answer beside gold, and highlight the lines that another column lacks.
function renderAnswer([name, ...texts], labels) {
  const lines = texts.map((text) => text.split("\n"));
  const sets = lines.map((textLines) => new Set(textLines));
  const columns = lines.map((textLines, index) => {
    const text = createElement("p", {});
    for (const line of textLines) {
      const differs = textLines.length > 1 && sets.some((set) => !set.has(line));
      text.append(differs ? createElement("mark", {}, line) : escapeControls(line), "\n");
    }
    return createElement(
      "div",
      { class: "passage" },
      createElement("h3", {}, `${name}: ${labels[index + 1]}`),
      text,
    );
  });
  return renderSideBySide(columns);
}

function renderCollapsible(title, isOpen, children) {
  return createElement(
    "details",
    isOpen ? { open: "" } : {},
    createElement("summary", {}, title),
    ...children,
  );
}

function renderDetails(row, data, words, picker) {
  const renderPassages = (passages) =>
    (passages ?? []).map((passage) => renderPassage(passage, words));
  const parts = [];
  if (row.drawing) {
    parts.push(createElement("div", { class: "drawing" }, row.drawing.cloneNode(true)));
  }
  if (row.drawing && row.passages?.length) {
    // A drawing usually has the question, so this opens only to show what the drawing lacks.
    const drawingText = normalizeText(row.drawing.textContent);
    const ends = row.passages.map(({ text }) => normalizeText(text.split("\n", 1)[0]).slice(-20));
    const lacksQuestion = !ends.some((end) => end.length === 20 && drawingText.includes(end));
    const isOpen = lacksQuestion || words.some((word) => !drawingText.includes(word));
    parts.push(renderCollapsible("All that the model saw", isOpen, renderPassages(row.passages)));
  } else {
    parts.push(...renderPassages(row.passages));
  }
  parts.push(...renderPassages(row.replies));
  if (row.compared?.length) parts.push(renderSideBySide(renderPassages(row.compared)));
  if (picker) {
    parts.push(
      renderSideBySide(
        picker
          .getAnswers(row)
          .map(([name, run]) =>
            createElement(
              "div",
              {},
              createElement("h3", { class: "run" }, name),
              ...renderPassages(run.passages),
            ),
          ),
      ),
    );
  }
  if (row.notes?.length) {
    parts.push(
      createElement("h3", {}, "notes"),
      createElement("ul", {}, ...row.notes.map((note) => createElement("li", {}, note))),
    );
  }
  if (row.sides) {
    const answers = row.sides.map((side) => renderAnswer(side, data.sides));
    parts.push(renderCollapsible("Every answer beside gold", !row.drawing, answers));
  }
  if (row.facts) {
    const facts = row.facts.map((text, index) =>
      createElement("span", {}, `${data.facts[index]} `, createElement("b", {}, text)),
    );
    parts.push(
      createElement("h3", {}, "metrics"),
      createElement("div", { class: "facts" }, ...facts),
    );
  }
  return parts;
}
