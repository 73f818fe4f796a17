// Matches a search against rows, ignoring case, typographic variants and line breaks.
const VARIANTS = { "'": "\u2018\u2019\u02bc\u2032", '"': "\u201c\u201d\u201e", "-": "\u2010\u2011\u2012\u2013\u2014\u2212" };

// Return `text` in the form in which a search and a row are compared.
function normalizeText(text) {
  let normalized = text.normalize("NFKC").toLowerCase();
  for (const [plain, variants] of Object.entries(VARIANTS)) {
    normalized = normalized.replace(new RegExp(`[${variants}]`, "g"), plain);
  }
  return normalized.replace(/\s{2,}|[^\S ]/g, " ");
}

// Return the normalized words and "quoted phrases" of `query`.
function parseQuery(query) {
  const terms = normalizeText(query).matchAll(/"([^"]+)"|\S+/g);
  return [...terms].map((match) => match[1] ?? match[0]);
}

// Return a pattern that captures any of `words` in text that is not normalized.
function createHighlightPattern(words) {
  const toPattern = (character) => {
    if (character === " ") return "\\s+";
    if (character in VARIANTS) return `[${VARIANTS[character]}\\${character}]`;
    return character.replace(/[\\^$.*+?()[\]{}|]/, "\\$&");
  };
  return new RegExp(`(${words.map((word) => [...word].map(toPattern).join("")).join("|")})`, "i");
}

// Return the normalized text of a row, with the tags of `dataFilters`. It is cached.
function getSearchText(row, dataFilters) {
  if (row.searchText === undefined) {
    const runs = row.runs ?? [];
    const passages = [row.passages, row.replies, row.compared, ...runs.map((run) => run.passages)];
    const texts = [
      row.cells,
      dataFilters.map((index) => row.tags[index]),
      row.notes,
      row.sides,
      row.drawing?.textContent,
      runs.map((run) => run.answer),
      passages.flat().map((passage) => passage?.text),
    ];
    // No query has this separator, so a phrase cannot span two texts.
    row.searchText = normalizeText(texts.flat(3).join("\0"));
  }
  return row.searchText;
}
