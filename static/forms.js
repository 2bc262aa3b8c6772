// What every form does, with nothing to turn on. pcsdash/web/__init__.py describes it.
(() => {
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const TOKEN = "[name=csrfmiddlewaretoken]";
  const DOUBLE_CLICK_MS = 1500;
  const { user, method, url } = document.body.dataset;
  const postForms = () => all("main form[method=post]");
  const actionOf = (form) => new URL(form.getAttribute("action") ?? "", location.href);

  // A page that answers a POST takes a URL that can be fetched, so Back and Reload never submit again.
  const answersPost = method === "POST" && Boolean(url || document.referrer.startsWith(`${location.origin}/`));
  if (answersPost) {
    for (const form of postForms()) {
      form.setAttribute("action", actionOf(form));
      form.setAttribute("data-typed", "");
    }
    history.replaceState({ answeredPost: true }, "", url || document.referrer);
    document.body.dataset.method = "GET";
  }

  // The server acts once on a repeat, but cannot show a new token twice.
  let lastSubmit = {};
  document.addEventListener("submit", (event) => {
    const { target: form, submitter, timeStamp } = event;
    if (event.defaultPrevented || !form.matches("[method=post]")) return;
    if (lastSubmit.submitter === submitter && timeStamp - lastSubmit.timeStamp < DOUBLE_CLICK_MS) event.preventDefault();
    else lastSubmit = { submitter, timeStamp };
  });

  const noteTyping = ({ target }) => {
    lastSubmit = {};
    target.closest?.("form[method=post]")?.setAttribute("data-typed", "");
  };
  for (const type of ["input", "change"]) document.addEventListener(type, noteTyping);

  // Enter presses a form's first button, unless the part that it is typed in has its own.
  document.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !event.target.matches("[data-own-submit] input")) return;
    event.preventDefault();
    event.target.closest("[data-own-submit]").querySelector("button:not([type=button])").click();
  });

  // Drafts. Secrets and names typed to confirm are left out. Of the hidden fields, only those that say what
  // the form was opened with are kept, since the others belong to the page as it is now.
  const draftKey = () => `draft ${user} ${location.pathname}${location.search}`;
  const formKey = (form) => form.getAttribute("id") ?? actionOf(form).pathname;
  const isCheckable = (field) => ["checkbox", "radio"].includes(field.type);
  const keptFields = (form) =>
    all("input[name], select[name], textarea[name]", form).filter((field) =>
      field.type === "hidden"
        ? /(^|-)(opened|based_on|line_ending)$/.test(field.name)
        : !field.matches("[type=password], [type=file], [autocomplete=one-time-code], [data-not-kept]"));
  const fieldKey = (field) => (isCheckable(field) ? `${field.name}=${field.value}` : field.name);

  // An editor's rows are added and moved by the user, so its markup is part of the draft. The CSP would
  // refuse the styles that browser extensions put on its boxes.
  const markupOf = (editor) => {
    for (const element of all("[style]", editor)) element.removeAttribute("style");
    return editor.innerHTML;
  };
  const draftOf = (form) => ({
    markup: form.matches("[data-editor]") ? markupOf(form) : null,
    values: keptFields(form).map((field) => [fieldKey(field), isCheckable(field) ? field.checked : field.value]),
  });

  const restore = (form, { markup, values }) => {
    if (markup) {
      const token = form.querySelector(TOKEN);
      form.innerHTML = markup;
      form.querySelector(TOKEN).replaceWith(token);
      htmx.process(form);
    }
    for (const field of keptFields(form)) {
      const index = values.findIndex(([key]) => key === fieldKey(field));
      if (index < 0) continue;
      const [[, value]] = values.splice(index, 1);
      const property = isCheckable(field) ? "checked" : "value";
      if (field[property] !== value) field.closest("details")?.setAttribute("open", "");
      field[property] = value;
    }
    form.dispatchEvent(new Event("change", { bubbles: true }));
  };

  addEventListener("pagehide", () => {
    const drafts = all("main form[data-typed]").map((form) => [formKey(form), draftOf(form)]);
    if (!user || !drafts.length) return sessionStorage.removeItem(draftKey());
    try {
      sessionStorage.setItem(draftKey(), JSON.stringify(Object.fromEntries(drafts)));
    } catch {
      // The storage is full of older drafts.
      sessionStorage.clear();
    }
  });

  addEventListener("pageshow", ({ persisted }) => {
    lastSubmit = {};
    const { type } = performance.getEntriesByType("navigation")[0];
    const cameBack = type === "back_forward";
    // A browser refills a list's filters with what was typed last, which is not what the rows show.
    if (persisted || cameBack) for (const form of all("form.toolbar")) form.reset();
    const resumes = cameBack || (type === "reload" && history.state?.answeredPost) || document.referrer.includes("/sign-in/");
    if (persisted || answersPost || !resumes) return;
    const drafts = JSON.parse(sessionStorage.getItem(draftKey())) ?? {};
    for (const form of postForms()) if (drafts[formKey(form)]) restore(form, drafts[formKey(form)]);
  });

  // An export takes the filters as they are in the boxes, entered or not.
  document.addEventListener("input", ({ target }) => {
    if (!target.form?.matches(".toolbar") || !target.name) return;
    const values = new FormData(target.form).getAll(target.name).filter(Boolean);
    for (const link of all('a[href*="format="]')) {
      const exported = new URL(link.href);
      exported.searchParams.delete(target.name);
      for (const value of values) exported.searchParams.append(target.name, value);
      link.href = exported;
    }
  });
})();
