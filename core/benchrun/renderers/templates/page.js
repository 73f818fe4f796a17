// Renders each table of cases or findings. Only one page of rows is ever in the document.
const PAGE_SIZES = [10, 50, 200];
const MAX_FILTER_OPTIONS = 1000;
const collator = new Intl.Collator("en", { numeric: true });

// One table. `state` holds the search, filters, sort and page, and is mirrored in the URL fragment.
class Browser {
  constructor(root) {
    const [data, ...batches] = [...root.querySelectorAll("script")].map((script) => {
      script.remove(); // its text may be large
      return JSON.parse(script.textContent);
    });
    this.root = root;
    this.data = data;
    this.allRows = batches.flat();
    const hasIds = new Set(this.allRows.map((row) => row.cells[0])).size === this.allRows.length;
    this.allRows.forEach((row, index) => (row.key = hasIds ? row.cells[0] : String(index + 1)));
    for (const template of root.querySelectorAll("template")) {
      this.allRows[template.dataset.row].drawing = template.content;
    }
    this.picker = data.picker && new PairPicker(data.picker);
    this.defaults = { search: "", sort: "", page: "1", rows: String(PAGE_SIZES[0]) };
    this.fields = new Map();
    this.buildControls();
  }

  buildControls() {
    const search = createElement("input", { type: "search" });
    this.fields.set("search", search);
    let timer;
    search.oninput = () => {
      clearTimeout(timer);
      timer = setTimeout(() => this.updateState({ search: search.value }), 150);
    };
    const controls = createElement(
      "div",
      { class: "controls" },
      createElement("label", {}, "Search", search),
    );
    for (const choice of this.picker?.getSelectArguments() ?? [])
      controls.append(this.createSelect(...choice));
    const limits = [];
    // A slice may share its name with another filter.
    this.filterKeys = this.data.filters.map((name, index, names) =>
      names.indexOf(name) === index ? `by.${name}` : `by${index}.${name}`,
    );
    this.data.filters.forEach((name, index) => {
      const counts = new Map();
      for (const row of this.allRows) {
        for (const value of row.tags[index]) counts.set(value, (counts.get(value) ?? 0) + 1);
      }
      if (counts.size > MAX_FILTER_OPTIONS) {
        limits.push(
          createElement("small", {}, `${name} has too many values to list. Search for one.`),
        );
      } else if ([...counts.values()].some((count) => count < this.allRows.length)) {
        const values = [...counts.keys()].sort(collator.compare);
        const options = values.map((value) => [
          value,
          `${value} (${formatCount(counts.get(value))})`,
        ]);
        controls.append(this.createSelect(this.filterKeys[index], name, [["", "all"], ...options]));
      }
    });

    this.remark = createElement("p", { class: "strong" });
    this.table = createElement("table", { class: `rows ${this.data.noun}` });
    this.offPageTable = createElement("table", { class: `rows ${this.data.noun}` });
    this.status = createElement("span", { role: "status" });
    this.pageButtons = [
      ["Previous", -1],
      ["Next", 1],
    ].map(([name, step]) => {
      const button = createElement("button", { type: "button" }, name);
      button.onclick = () => {
        if (button.getAttribute("aria-disabled") === "true") return;
        this.state.page = String(Number(this.state.page) + step);
        this.render();
        this.saveState();
        moveFocus(this.table.tBodies[0]);
        controls.scrollIntoView();
      };
      return button;
    });
    const sizes = this.createSelect(
      "rows",
      "Rows",
      PAGE_SIZES.map((size) => [`${size}`, `${size}`]),
    );
    const pager = createElement("div", { class: "pager" }, ...this.pageButtons, this.status, sizes);
    this.root.querySelector(".loading").remove();
    this.root.append(controls, ...limits, this.remark, this.table, pager, this.offPageTable);
  }

  // Create a labelled <select> for one key of `state`. Each option is a [value, text] pair.
  createSelect(key, label, options, initial = options[0][0]) {
    const list = createElement(
      "select",
      {},
      ...options.map(([value, text]) => createElement("option", { value }, text)),
    );
    list.onchange = () => this.updateState({ [key]: list.value });
    this.fields.set(key, list);
    this.defaults[key] = initial;
    return createElement("label", {}, label, list);
  }

  // Load the state from the URL fragment, and return the element that it links to, if any.
  loadState() {
    const parameters = new URLSearchParams(location.hash.slice(1)),
      prefix = `${this.data.noun}.`;
    this.state = {};
    for (const [key, initial] of Object.entries(this.defaults)) {
      this.state[key] = parameters.get(prefix + key) ?? initial;
    }
    for (const [key, field] of this.fields) {
      field.value = this.state[key];
      if (field.selectedIndex === -1) field.value = this.state[key] = this.defaults[key];
    }
    const isLinked = [...parameters.keys()].some((key) => key.startsWith(prefix));
    const opened = this.data.opened.map((index) => this.allRows[index].key);
    this.open = new Set(isLinked ? parameters.getAll(`${prefix}open`) : opened);
    this.filterAndSort();
    const lastOpenIndex = [...this.open]
      .map((key) => this.visibleRows.findIndex((row) => row.key === key))
      .findLast((index) => index >= 0);
    if (isLinked && !parameters.has(`${prefix}page`) && lastOpenIndex !== undefined) {
      this.state.page = String(Math.floor(lastOpenIndex / this.state.rows) + 1);
    }
    this.render();
    const lastOpenKey = this.visibleRows[lastOpenIndex]?.key;
    const openLines = [...this.root.querySelectorAll(".row.open")];
    return isLinked && (openLines.find((line) => line.rowKey === lastOpenKey) ?? this.root);
  }

  // Write the state to the URL fragment. Only opening a row moves the open rows to its end.
  saveState({ hasOpenedRow = false } = {}) {
    const previous = new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");
    const prefix = `${this.data.noun}.`;
    const otherEntries = [...previous].filter(([key]) => !key.startsWith(prefix));
    const lastOpenKey = [...previous.keys()].findLast((key) => /^\w+\.open$/.test(key));
    const isLast = hasOpenedRow || !lastOpenKey || lastOpenKey.startsWith(prefix);
    const saved = new URLSearchParams(isLast ? otherEntries : []);
    for (const [key, value] of Object.entries(this.state)) {
      // Without a page, a link goes to that of its open row.
      const isNeeded = key === "page" && this.offPageTable.hasChildNodes();
      if (value !== this.defaults[key] || isNeeded) saved.set(prefix + key, value);
    }
    for (const key of this.open) saved.append(`${prefix}open`, key);
    if (!isLast) for (const entry of otherEntries) saved.append(...entry);
    history.replaceState(null, "", `#${saved}`);
  }

  // Create a button that copies a link to `row` alone.
  createCopyButton(row) {
    const button = createElement("button", { type: "button", class: "copy" }, "Copy link");
    button.onclick = async () => {
      const url = new URL(location);
      const entries = [...Object.entries(this.picker?.getLinkState(row) ?? {}), ["open", row.key]];
      url.hash = new URLSearchParams(
        entries.map(([key, value]) => [`${this.data.noun}.${key}`, value]),
      );
      try {
        await navigator.clipboard.writeText(url.href);
        button.textContent = "Copied";
      } catch {
        // A page that is served over HTTP or in a frame has no clipboard access.
        const field = createElement("input", { readonly: "", "aria-label": "Link", value: url });
        button.replaceWith(field);
        field.select();
      }
    };
    return button;
  }

  updateState(choices) {
    Object.assign(this.state, choices, { page: "1" });
    this.filterAndSort();
    this.render();
    this.saveState();
  }

  // Compute the columns, and the visible rows in order.
  filterAndSort() {
    const { data, state, picker } = this;
    this.columns = data.columns.map((name, index) => ({
      name,
      isNumeric: data.numeric.includes(index),
      text: (row) => row.cells[index],
    }));
    picker?.applyState(state);
    this.columns.push(...(picker?.getColumns() ?? []));
    this.remark.textContent = escapeControls(picker?.getRemark() ?? "");

    this.words = parseQuery(state.search);
    const activeFilters = this.filterKeys
      .map((key, index) => [index, state[key]])
      .filter(([, value]) => value);
    this.visibleRows = this.allRows.filter(
      (row) =>
        activeFilters.every(([index, value]) => row.tags[index].includes(value)) &&
        (!picker || picker.includesRow(row)) &&
        this.words.every((word) => getSearchText(row, data.data_filters).includes(word)),
    );
    picker?.sortByGap(this.visibleRows);

    // A sort is a column's number from 1, which is negative for descending order.
    const column = this.columns[Math.abs(state.sort) - 1],
      sign = Math.sign(state.sort);
    if (!column) return;
    const byNumber = (a, b) => (isNaN(a) - isNaN(b)) * sign || a - b || 0;
    const texts = [...new Set(this.visibleRows.map(column.text))];
    texts.sort(column.isNumeric ? byNumber : collator.compare);
    const ranks = new Map(texts.map((text, rank) => [text, rank]));
    this.visibleRows.forEach((row) => (row.rank = sign * ranks.get(column.text(row))));
    this.visibleRows.sort((a, b) => a.rank - b.rank);
  }

  render() {
    const { visibleRows, state } = this,
      { noun } = this.data,
      size = Number(state.rows);
    const page = Math.max(
      1,
      Math.min(parseInt(state.page) || 1, Math.ceil(visibleRows.length / size)),
    );
    const start = (page - 1) * size,
      end = Math.min(start + size, visibleRows.length);
    state.page = String(page);
    const renderBody = (rows) =>
      createElement("tbody", {}, ...rows.flatMap((row) => this.renderRow(row)));
    const headers = this.columns.map((column, index) => this.renderHeader(column, index + 1));
    this.table.replaceChildren(
      createElement("thead", {}, createElement("tr", {}, ...headers)),
      renderBody(visibleRows.slice(start, end)),
    );

    // An open row stays visible when sorting or paging moves it to another page.
    const offPageRows = visibleRows.filter(
      (row, index) => (index < start || index >= end) && this.open.has(row.key),
    );
    this.offPageTable.replaceChildren();
    if (offPageRows.length)
      this.offPageTable.append(
        createElement("caption", {}, "Open on other pages"),
        renderBody(offPageRows),
      );

    const range = `${formatCount(start + 1)} to ${formatCount(end)} of ${formatCount(visibleRows.length)} ${noun}`;
    this.status.textContent = end ? range : `No ${noun} match`;
    this.pageButtons[0].setAttribute("aria-disabled", page === 1);
    this.pageButtons[1].setAttribute("aria-disabled", end === visibleRows.length);
  }

  renderHeader(column, columnNumber) {
    const sort = Number(this.state.sort);
    const button = createElement("button", { type: "button" }, column.name);
    button.onclick = () => {
      this.updateState({ sort: String(sort === columnNumber ? -columnNumber : columnNumber) });
      this.table.querySelectorAll("th button")[columnNumber - 1].focus();
    };
    const header = createElement(
      "th",
      { scope: "col", class: column.isNumeric ? "figure" : "" },
      button,
    );
    if (Math.abs(sort) === columnNumber)
      header.setAttribute("aria-sort", sort > 0 ? "ascending" : "descending");
    return header;
  }

  // Return the <tr> of a row and, if it is open, the <tr> of its details.
  renderRow(row) {
    const cells = this.columns.map(({ name, isNumeric, text }) => {
      const content = text(row),
        kind = isNumeric ? "figure" : "";
      const span = createElement("span", { class: content.length > 24 ? "long" : "" }, content);
      return createElement("td", { "data-name": name, class: content ? kind : "empty" }, span);
    });
    const line = createElement("tr", { class: "row" }, ...cells);
    line.rowKey = row.key;
    const extras = [
      row.drawing,
      row.sides,
      row.notes,
      row.facts,
      row.passages,
      row.replies,
      row.compared,
      row.runs,
    ];
    const isTruncated = this.data.noun !== "findings" && line.querySelector(".long");
    if (!extras.some((extra) => extra && extra.length !== 0) && !isTruncated) return [line];
    const button = createElement("button", { type: "button" }, row.cells[0]);
    cells[0].replaceChildren(button);
    const details = createElement("tr", { class: "detail" });
    const updateDetails = () => {
      const isOpen = this.open.has(row.key);
      const parts = isOpen ? renderDetails(row, this.data, this.words, this.picker) : [];
      if (isOpen) parts.unshift(this.createCopyButton(row));
      button.setAttribute("aria-expanded", isOpen);
      line.classList.toggle("open", isOpen);
      details.replaceChildren(createElement("td", { colspan: cells.length }, ...parts));
      return parts.length ? [details] : [];
    };
    line.classList.add("expandable");
    line.onclick = (event) => {
      // Selecting text with the mouse also ends in a click.
      const selection = getSelection();
      const isSelecting = !selection.isCollapsed && line.contains(selection.anchorNode);
      if (isSelecting && event.target !== button) return;
      if (!this.open.delete(row.key)) this.open.add(row.key);
      details.remove();
      line.after(...updateDetails());
      this.saveState({ hasOpenedRow: this.open.has(row.key) });
    };
    return [line, ...updateDetails()];
  }
}

const browsers = [...document.querySelectorAll(".browser")].map((root) => new Browser(root));

// The URL fragment lists the tables in the order of their last use, so go to the last open row.
function restoreFromUrl() {
  const targets = new Map(browsers.map((browser) => [browser.data.noun, browser.loadState()]));
  const keys = [...new URLSearchParams(location.hash.slice(1)).keys()];
  const linkedKeys = keys.filter((key) => targets.get(key.split(".")[0]));
  const key = linkedKeys.findLast((key) => /^\w+\.open$/.test(key)) ?? linkedKeys.at(-1);
  if (key) moveFocus(targets.get(key.split(".")[0]));
}
restoreFromUrl();
addEventListener("hashchange", restoreFromUrl);

// Scroll to `element`, and make the next Tab continue from it.
function moveFocus(element) {
  element.tabIndex = -1;
  element.focus({ preventScroll: true });
  element.scrollIntoView();
}

// Following a link to a section would replace the URL fragment, and so clear the state.
for (const link of document.querySelectorAll("nav a")) {
  link.onclick = (event) => {
    event.preventDefault();
    if (!location.hash.includes("=")) history.pushState(null, "", link.hash);
    moveFocus(document.querySelector(link.hash));
  };
}
