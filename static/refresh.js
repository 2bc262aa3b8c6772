// Refreshes live regions, and shows an error when a request fails. pcsdash/web/__init__.py describes the scheme.
(() => {
  const POLL_MS = 2500;
  const poll = document.getElementById("poll");
  const trouble = document.getElementById("trouble");
  if (!poll) return;

  const LOST = "pcsdash cannot be reached, so this page may be out of date. It will keep trying.";
  const NO_ROLE = "You no longer have permission to see this page, so it has stopped updating.";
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

  // When the session has ended, a page with a form stays, so that its user can sign in beside it.
  const signedOut = document.getElementById("signed-out");
  const askToSignIn = () => {
    if (document.querySelector("form[data-typed], form[data-editor]")) signedOut.hidden = false;
    else location.assign(`${document.body.dataset.signIn}?next=${encodeURIComponent(location.pathname + location.search)}`);
  };
  const isSignIn = (url) => Boolean(url) && new URL(url, location.href).pathname === document.body.dataset.signIn;
  const fetchPage = () => fetch(location.href, { headers: { "HX-Request": "true" }, cache: "no-store" });
  const parse = async (reply) => new DOMParser().parseFromString(await reply.text(), "text/html");

  // Signing in, in any tab, replaces the CSRF cookie, which this page's tokens must match.
  const csrfCookie = () => document.cookie.match(/\bcsrftoken=(\w+)/)?.[1];
  let tokensAreFor = csrfCookie();
  async function continueSignedIn() {
    if (tokensAreFor !== csrfCookie()) {
      const page = await parse(await fetchPage());
      const token = page.querySelector("[name=csrfmiddlewaretoken]")?.value;
      if (!token) return;
      tokensAreFor = csrfCookie();
      for (const field of document.querySelectorAll("[name=csrfmiddlewaretoken]")) field.value = token;
      document.body.setAttribute("hx-headers", page.body.getAttribute("hx-headers"));
    }
    signedOut.hidden = true;
  }
  document.addEventListener("submit", (event) => {
    if (signedOut.hidden) return;
    event.preventDefault();
    signedOut.querySelector("a").focus();
  }, true);

  const keepWhatTheUserDid = {
    beforeNodeMorphed: (node, fresh) => {
      // A checked state must never move to another row's checkbox.
      if (["checkbox", "radio"].includes(node.type) && node.value !== fresh.value) {
        Object.assign(node, { value: fresh.value, checked: fresh.checked });
      }
      return !node.matches?.("textarea, select, [name=csrfmiddlewaretoken]");
    },
    beforeNodeRemoved: (node) => !node.matches?.(".invalid-feedback"),
    beforeAttributeUpdated: (name, node) =>
      !(["open", "data-typed"].includes(name) || (["checked", "value"].includes(name) && node.matches("input:not([type=hidden])"))),
  };

  let stale = false;
  let fetching = false;
  let isRefused = false; // Each refusal is logged, so a page that was refused does not ask again.
  async function refresh() {
    const regions = document.querySelectorAll("[data-live]");
    if (fetching || isRefused || !regions.length || document.body.dataset.method !== "GET") return;
    [fetching, stale] = [true, false];
    try {
      const reply = await fetchPage();
      if (isSignIn(reply.headers.get("HX-Redirect"))) return askToSignIn();
      stale ||= !reply.ok;
      isRefused = reply.status === 403;
      report(poll, isRefused ? NO_ROLE : reply.ok ? "" : failure(reply.status));
      const page = await parse(reply);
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

  document.addEventListener("htmx:beforeOnLoad", (event) => {
    if (!isSignIn(event.detail.xhr.getResponseHeader("HX-Redirect"))) return;
    event.preventDefault();
    askToSignIn();
  });
  document.addEventListener("htmx:beforeSwap", ({ detail }) => {
    if (detail.xhr.status === 422) Object.assign(detail, { shouldSwap: true, isError: false });
  });
  for (const type of ["htmx:sendError", "htmx:timeout"]) {
    document.addEventListener(type, () => report(poll, LOST));
  }
  document.addEventListener("htmx:afterRequest", ({ detail }) => {
    const { status } = detail.xhr;
    const source = detail.requestConfig.elt;
    if (!status || detail.xhr.getResponseHeader("HX-Redirect")) return;
    if (status >= 400 && status !== 422) return report(source, failure(status));
    if (source !== poll || !stale) report(source, "");
    if (source !== poll) return;
    continueSignedIn().catch(() => report(poll, LOST));
    stale ||= status === 200;
    if (stale || document.querySelector("[data-live=eager]")) refresh();
  });

  const ask = () => document.hidden || htmx.trigger(poll, "poll");
  setInterval(ask, POLL_MS);
  document.addEventListener("visibilitychange", ask);
})();
