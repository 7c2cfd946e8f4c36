// Sorting and filtering. The tables are whole without this.
for (const box of document.querySelectorAll(".table")) {
  const body = box.querySelector("tbody");
  const heads = [...box.querySelectorAll("thead th")];
  heads.forEach((head, column) => {
    const button = document.createElement("button");
    button.append(...head.childNodes);
    head.append(button);
    head.addEventListener("click", () => {
      const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of heads) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const numeric = head.classList.contains("n");
      const keyed = [...body.rows].map((row) => {
        const text = row.cells[column].textContent;
        return [numeric ? parseFloat(text.replaceAll("−", "-").replaceAll(",", "")) : text, row];
      });
      const words = new Intl.Collator(undefined, { numeric: true });
      keyed.sort(([a], [b]) => (numeric ? isNaN(a) - isNaN(b) || sign * (a - b) || 0 : sign * words.compare(a, b)));
      body.append(...keyed.map(([, row]) => row));
    });
  });
  if (box.classList.contains("filtered")) {
    // A long table scrolls inside its box, so the count says that there is more.
    const placeholder = `Filter the ${body.rows.length.toLocaleString("en")} rows`;
    const input = Object.assign(document.createElement("input"), { type: "search", placeholder });
    input.setAttribute("aria-label", "Filter the rows");
    input.addEventListener("input", () => {
      const wanted = input.value.toLowerCase();
      for (const row of body.rows) row.hidden = ![...row.cells].some((cell) => cell.textContent.toLowerCase().includes(wanted));
    });
    box.prepend(input);
  }
}
