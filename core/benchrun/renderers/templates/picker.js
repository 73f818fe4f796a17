// A control that selects two runs, A and B, and shows the cases in which they differ.
class PairPicker {
  constructor(data) {
    this.data = data;
  }

  // Return the arguments of `Browser.createSelect` for each <select>.
  getSelectArguments() {
    const { runs } = this.data,
      options = runs.map((name) => [name, name]);
    const changes = ["differs", "A better", "B better", "same", "all"].map((name) => [name, name]);
    const pair =
      runs.length > 2
        ? [
            ["a", "A", options, runs[0]],
            ["b", "B", options, runs[1]],
          ]
        : [];
    return [...pair, ["change", "change", changes]];
  }

  applyState(state) {
    const { runs } = this.data;
    this.pair = [runs.indexOf(state.a ?? runs[0]), runs.indexOf(state.b ?? runs[1])];
    this.selectedChange = state.change;
  }

  getLabel(side) {
    return `${"AB"[side]}: ${this.data.runs[this.pair[side]]}`;
  }

  getRemark() {
    const [a, b] = this.pair;
    if (a === b) return "A and B are the same run.";
    const remark = this.data.remarks.find(([i, j]) => (i === a && j === b) || (i === b && j === a));
    return remark?.[2] ?? "";
  }

  classifyChange(row) {
    const [a, b] = this.pair.map((index) => row.runs[index].value);
    if (a === null || b === null) return "same";
    const gap = this.data.zero_is_best ? Math.abs(b) - Math.abs(a) : a - b;
    if (Math.abs(gap) < 1e-9) return "same";
    return gap > 0 !== this.data.lower_is_better ? "A better" : "B better";
  }

  includesRow(row) {
    if (this.selectedChange === "differs") return this.classifyChange(row) !== "same";
    return this.selectedChange === "all" || this.classifyChange(row) === this.selectedChange;
  }

  // Sort `rows` in place by the gap between the selected runs, the widest first.
  sortByGap(rows) {
    const getGap = (row) => {
      const [a, b] = this.pair.map((index) => row.runs[index].value);
      return a === null || b === null ? 0 : Math.abs(a - b);
    };
    rows.sort((row, other) => getGap(other) - getGap(row));
  }

  // Return the state that a link needs to show `row` for the selected runs.
  getLinkState(row) {
    const [a, b] = this.pair.map((index) => this.data.runs[index]);
    const state = this.data.runs.length > 2 ? { a, b } : {};
    return this.classifyChange(row) === "same" ? { ...state, change: "all" } : state;
  }

  getColumns() {
    const answers = this.pair.map((index, side) => ({
      name: this.getLabel(side),
      text: (row) => row.runs[index].answer,
    }));
    const values = this.pair.map((index, side) => ({
      name: `${"AB"[side]}'s ${this.data.metric}`,
      isNumeric: true,
      text: (row) => row.runs[index].value?.toFixed(3) ?? "-",
    }));
    return [...answers, ...values, { name: "change", text: (row) => this.classifyChange(row) }];
  }

  // Return the label and the answer of each selected run, or nothing if neither has passages.
  getAnswers(row) {
    const selected = this.pair.map((index, side) => [this.getLabel(side), row.runs[index]]);
    return selected.some(([, run]) => run.passages?.length) ? selected : [];
  }
}
