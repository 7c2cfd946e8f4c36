// Sorting and filtering. The tables are whole without this, and its few words come from the page.
const collator = new Intl.Collator(document.documentElement.lang, { numeric: true });
// Full-width letters and spaces, as a Chinese keyboard types them, match the plain ones.
const folded = (text) => text.normalize("NFKC").toLowerCase();

function sortable(box) {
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
        const cell = row.cells[column];
        return [numeric ? parseFloat(cell.dataset.value) : cell.textContent, row];
      });
      keyed.sort(([a], [b]) => (numeric ? isNaN(a) - isNaN(b) || sign * (a - b) || 0 : sign * collator.compare(a, b)));
      body.append(...keyed.map(([, row]) => row));
    });
  });
}

function filterable(box) {
  const [input, status] = [box.querySelector("input"), box.querySelector("[role=status]")];
  const rows = [...box.querySelector("tbody").rows];
  input.hidden = false;
  input.addEventListener("input", () => {
    const typed = input.value.trim();
    for (const row of rows) row.hidden = ![...row.cells].some((cell) => folded(cell.textContent).includes(folded(typed)));
    const shown = rows.filter((row) => !row.hidden).length;
    const values = { typed, shown: shown.toLocaleString("en") };
    status.textContent = status.dataset[shown ? "some" : "none"].replace(/\[(typed|shown)\]/g, (_, name) => values[name]);
    status.hidden = shown === rows.length;
  });
}

document.querySelectorAll(".table").forEach(sortable);
document.querySelectorAll(".table.filtered").forEach(filterable);

// On a phone the navigation is one line that scrolls.
const current = document.querySelector("nav [aria-current]");
if (current) current.parentElement.scrollLeft = current.offsetLeft - innerWidth / 2;
