// Refreshes live regions, and shows an error when a request fails. pcsdash/web/__init__.py describes the scheme.
(() => {
  const POLL_MS = 2500;
  const poll = document.getElementById("poll");
  const trouble = document.getElementById("trouble");
  if (!poll) return;

  const LOST = "pcsdash cannot be reached, so this page may be out of date. It will keep trying.";
  const failure = (status) =>
    ({ 403: "You do not have permission to do that.", 404: "That no longer exists." })[status] ??
    `pcsdash answered with an error (HTTP ${status}), so this page may be out of date.`;

  // A successful poll clears only a poll's error, never the error of a user's action.
  let errorSource = null;
  const report = (source, text) => {
    if (!text && source !== errorSource && (source === poll || errorSource === poll)) return;
    errorSource = text ? source : null;
    trouble.textContent = text;
    trouble.hidden = !text;
  };

  const sentToSignIn = (url) => {
    const { signIn } = document.body.dataset;
    if (!url || new URL(url).pathname !== signIn) return false;
    location.assign(`${signIn}?next=${encodeURIComponent(location.pathname + location.search)}`);
    return true;
  };

  const keepWhatTheUserDid = {
    beforeNodeMorphed: (node, fresh) => {
      // A checked state must never move to another row's checkbox.
      if (["checkbox", "radio"].includes(node.type) && node.value !== fresh.value) {
        Object.assign(node, { value: fresh.value, checked: fresh.checked });
      }
      return !node.matches?.("textarea, select, [name=csrfmiddlewaretoken]");
    },
    beforeAttributeUpdated: (name, node) =>
      !(name === "open" || (["checked", "value"].includes(name) && node.matches("input:not([type=hidden])"))),
  };

  let stale = false;
  let fetching = false;
  async function refresh() {
    const regions = document.querySelectorAll("[data-live]");
    // A page that answers a POST cannot be fetched again.
    if (fetching || !regions.length || document.body.dataset.method !== "GET") return;
    [fetching, stale] = [true, false];
    try {
      const reply = await fetch(location.href, { headers: { "HX-Request": "true" }, cache: "no-store" });
      if (sentToSignIn(reply.url)) return;
      stale ||= !reply.ok;
      report(poll, reply.ok ? "" : failure(reply.status));
      const page = new DOMParser().parseFromString(await reply.text(), "text/html");
      const focused = document.activeElement;
      for (const region of regions) {
        const fresh = page.getElementById(region.id);
        if (!fresh) continue;
        Idiomorph.morph(region, fresh, { callbacks: keepWhatTheUserDid });
        htmx.process(region);
      }
      // A row that moves is taken out of the document for a moment, which drops its focus.
      if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
      dispatchEvent(new Event("refreshed"));
    } catch {
      stale = true;
      report(poll, LOST);
    } finally {
      fetching = false;
    }
  }

  document.addEventListener("htmx:beforeSwap", (event) => {
    const { xhr } = event.detail;
    if (sentToSignIn(xhr.responseURL)) event.preventDefault();
    else if (xhr.status === 422) Object.assign(event.detail, { shouldSwap: true, isError: false });
  });
  for (const type of ["htmx:sendError", "htmx:timeout"]) {
    document.addEventListener(type, () => report(poll, LOST));
  }
  document.addEventListener("htmx:afterRequest", ({ detail }) => {
    const { status } = detail.xhr;
    const source = detail.requestConfig.elt;
    if (!status) return;
    if (status >= 400 && status !== 422) return report(source, failure(status));
    if (source !== poll || !stale) report(source, "");
    if (source !== poll) return;
    stale ||= status === 200;
    if (stale || document.querySelector("[data-live=eager]")) refresh();
  });

  const ask = () => document.hidden || htmx.trigger(poll, "poll");
  setInterval(ask, POLL_MS);
  document.addEventListener("visibilitychange", ask);
})();
