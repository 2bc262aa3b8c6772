// Small behaviours that data- attributes turn on. pcsdash/web/__init__.py lists them.
(() => {
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const on = (type, selector, handle) =>
    document.addEventListener(type, (event) => {
      const element = event.target.closest?.(selector);
      if (element) handle(element, event);
    });

  on("click", "[data-navigation]", (button) => {
    const navigation = document.getElementById("navigation");
    const isOpen = navigation.classList.toggle("open");
    button.ariaExpanded = isOpen;
    // The navigation comes before its button, so Tab alone would not lead into it.
    (isOpen ? navigation.querySelector(".side-link") : button).focus({ preventScroll: true });
  });

  on("click", "[data-copy]", async (button) => {
    const code = button.closest("[data-copy-scope]").querySelector("code");
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.classList.add("copied");
      setTimeout(() => button.classList.remove("copied"), 1500);
    } catch {
      // Browsers offer no clipboard over plain HTTP.
      getSelection().selectAllChildren(code);
    }
  });

  on("submit", "form", (form, event) => {
    const question = event.submitter?.dataset.confirm ?? form.dataset.confirm;
    if (question && !confirm(question)) event.preventDefault();
  });

  // Leave empty filters out of the URL.
  document.addEventListener("formdata", ({ target, formData }) => {
    if (!target.matches("[data-autosubmit]")) return;
    for (const name of [...formData.keys()]) if (!formData.getAll(name).some(Boolean)) formData.delete(name);
  }, true);
  on("change", "form[data-autosubmit]", (form, event) => {
    // Leaving a box for an export's link must not load the page under the click.
    if (!event.target.closest(".menu-body") && !document.querySelector('a[href*="format="]:hover')) form.requestSubmit();
  });

  const showSelection = () => {
    for (const master of all("[data-check-all]")) {
      const boxes = all(`input[name="${master.dataset.checkAll}"]`, master.form);
      const checked = boxes.filter((box) => box.checked).length;
      master.checked = checked > 0 && checked === boxes.length;
      master.indeterminate = checked > 0 && checked < boxes.length;
      for (const part of all("[data-needs-selection]", master.form)) part.hidden = !checked;
      for (const part of all("[data-selection-count]", master.form)) part.textContent = checked;
    }
  };
  on("change", "[data-check-all]", (master) => {
    for (const box of all(`input[name="${master.dataset.checkAll}"]`, master.form)) box.checked = master.checked;
  });
  for (const type of ["change", "refreshed", "pageshow"]) addEventListener(type, showSelection);

  document.addEventListener("click", (event) => {
    for (const menu of all("details.menu[open]")) if (!event.composedPath().includes(menu)) menu.open = false;
    if (!event.target.closest("#navigation, [data-navigation]")) document.querySelector("#navigation.open + * [data-navigation]")?.click();
  });

  document.addEventListener("keydown", (event) => {
    const typing = event.target.matches("input, textarea, select");
    if ((event.key === "/" && !typing) || (event.key === "k" && (event.ctrlKey || event.metaKey))) {
      event.preventDefault();
      document.getElementById("search")?.focus();
      document.getElementById("search")?.select();
    } else if (event.key === "Escape") {
      event.target.closest("details.menu[open]")?.querySelector("summary").focus();
      for (const menu of all("details.menu[open]")) menu.open = false;
      document.querySelector("#navigation.open + * [data-navigation]")?.click();
      if (event.target.closest(".search")) event.target.blur();
    }
  });

  on("keydown", ".search", (form, event) => {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!move) return;
    event.preventDefault();
    const stops = all("input, a", form);
    stops[stops.indexOf(event.target) + move]?.focus();
  });
})();
