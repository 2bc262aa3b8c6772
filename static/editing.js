// The editor's behaviours: rows to add, move and remove, and parts that show only when they apply.
(() => {
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const rowsOf = (list) => all(":scope > [data-row]", list);
  const adderOf = (list) => list.querySelector(":scope > [data-add-row]");
  let added = Date.now(); // A restored draft has rows that were added before.

  const valueOf = (input) => (input.type === "checkbox" && !input.checked ? "" : input.value);

  // Below an input that holds an ID, show the picker's label for that ID.
  const nameChoice = (box) => {
    const label = [...(box.list?.options ?? [])].find((option) => option.value === box.value.trim())?.label;
    if (label) box.parentElement.dataset.choice = label;
    else delete box.parentElement.dataset.choice;
  };

  const refresh = () => {
    for (const part of all("[data-editor] [data-shown-if]")) {
      const [name, ...values] = JSON.parse(part.dataset.shownIf);
      const input = part.closest("form").elements[name];
      part.hidden = Boolean(input) && !values.includes(valueOf(input));
    }
    for (const list of all("[data-rows][data-most]")) adderOf(list).hidden = rowsOf(list).length >= list.dataset.most;
    all('[data-editor] input[list^="picker-"]').forEach(nameChoice);
  };

  const addRow = (list) => {
    const blank = list.querySelector(":scope > template");
    blank.insertAdjacentHTML("beforebegin", blank.innerHTML.replaceAll(blank.dataset.token, `new${++added}`));
    const row = blank.previousElementSibling;
    htmx.process(row);
    const first = row.querySelector("input:not([type=hidden]), select");
    if (first) first.focus();
    else addRow(row.querySelector("[data-rows]"));
  };

  const moveRow = (row, up) => {
    // Move the neighbouring row instead, so that the button keeps the focus.
    const rows = rowsOf(row.parentElement);
    const neighbour = rows[rows.indexOf(row) + (up ? -1 : 1)];
    if (neighbour) row.insertAdjacentElement(up ? "afterend" : "beforebegin", neighbour);
  };

  document.addEventListener("click", ({ target }) => {
    const button = target.closest("[data-add-row], [data-remove-row], [data-move]");
    if (!button) return;
    const list = button.closest("[data-rows]");
    if (button.matches("[data-add-row]")) addRow(list);
    else if (button.dataset.move) moveRow(button.closest("[data-row]"), button.dataset.move === "up");
    else button.closest("[data-row]").remove();
    list.dispatchEvent(new Event("change", { bubbles: true }));
    if (!button.isConnected) adderOf(list).focus();
  });

  for (const type of ["input", "change", "pageshow", "htmx:afterSettle"]) addEventListener(type, refresh);
  refresh();
})();
