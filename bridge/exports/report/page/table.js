// A table that sorts by any column, shows its rows a page at a time, and saves itself as CSV.

const collator = new Intl.Collator("en", { numeric: true });

/** A spreadsheet would run text that begins like a formula; after an apostrophe it stays text. */
function csvCell(value) {
  if (typeof value !== "string") return isKnown(value) ? String(value) : "";
  return `"${(/^\s*[=+\-@＝＋－＠]|^[\t\r\n]/.test(value) ? "'" + value : value).replaceAll('"', '""')}"`;
}

/**
 * A column has a `title` and a `value(row)`, which sorts and goes into the CSV. It may have a `format(value)`, which
 * makes it a column of numbers; a `cell(row)`; a `rank(row)` to sort by instead; and `only`, "page" or "csv".
 * A column in which no row has a value is left out. `noteOf(row)` may give a line to go under a row.
 */
class Table {
  constructor(holder, columns, rows, { pageRows = 50, onPick = null, onSort = () => {}, noteOf = () => null } = {}) {
    Object.assign(this, { rows, pageRows, onPick, noteOf, order: null, test: () => true });
    this.columns = columns.filter((column) => rows.some((row) => isKnown(column.value(row))));
    this.visible = this.columns.filter((column) => column.only !== "csv");
    this.heads = this.visible.map((column) => {
      const onclick = () => {
        this.sort(column.title, this.order?.column === column && !this.order.falls);
        onSort();
      };
      const button = make("button", { onclick, title: column.hint ?? "" }, column.title);
      return make("th", { className: column.format ? "number" : "", scope: "col" }, button);
    });
    this.body = make("tbody");
    this.more = make("button", { className: "more", onclick: () => this.extend(5 * pageRows) });
    const table = make("table", {}, make("thead", {}, make("tr", {}, ...this.heads)), this.body);
    holder.append(make("div", { className: "scrolls" }, table), this.more);
    this.refresh();
  }

  sort(title, falls) {
    const column = this.visible.find((column) => column.title === title);
    this.order = column ? { column, falls } : null;
    for (const [index, head] of this.heads.entries()) {
      head.ariaSort = this.visible[index] === column ? (falls ? "descending" : "ascending") : null;
    }
    this.refresh();
  }

  filter(test) {
    this.test = test;
    this.refresh();
  }

  refresh() {
    this.listed = this.rows.filter(this.test);
    if (this.order) {
      const key = this.order.column.rank ?? this.order.column.value,
        sign = this.order.falls ? -1 : 1;
      // Rows without a value come last either way.
      const compare = (a, b) =>
        isKnown(a) && isKnown(b)
          ? sign * (typeof a === "string" ? collator.compare(a, b) : a - b)
          : isKnown(b) - isKnown(a);
      this.listed.sort((a, b) => compare(key(a), key(b)));
    }
    this.body.replaceChildren();
    this.shown = 0;
    this.extend(this.pageRows);
  }

  extend(count) {
    for (const row of this.listed.slice(this.shown, this.shown + count)) {
      const note = this.noteOf(row);
      this.body.append(this.line(row));
      if (note)
        this.body.append(
          make("tr", { className: "note" }, make("td", { colSpan: this.visible.length }, make("p", {}, note))),
        );
      this.shown++;
    }
    const left = this.listed.length - this.shown;
    Object.assign(this.more, { hidden: !left, textContent: `Show more (${whole(left)} left)` });
  }

  line(row) {
    const cells = this.visible.map(({ value, format, cell }) =>
      make(
        "td",
        { className: format ? "number" : "" },
        cell ? cell(row) : format ? format(value(row)) : (value(row) ?? "–"),
      ),
    );
    if (!this.onPick) return make("tr", {}, ...cells);
    const onclick = () => this.onPick(row),
      onkeydown = (event) => event.key === "Enter" && onclick();
    return make("tr", { className: "picks", tabIndex: 0, onclick, onkeydown }, ...cells);
  }

  /** All the rows that pass the filter, in their present order. */
  save(name) {
    const columns = this.columns.filter((column) => column.only !== "page");
    const lines = [
      columns.map((column) => column.title),
      ...this.listed.map((row) => columns.map(({ value }) => value(row))),
    ];
    const text = "\ufeff" + lines.map((line) => line.map(csvCell).join(",") + "\r\n").join("");
    const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
    make("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
}
