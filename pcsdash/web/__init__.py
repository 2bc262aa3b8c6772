"""The pages. Their views are thin: the rules that they share with `api` are in the packages below.

Views
    Function views, in one module or package per page family. `api`, `templates` and `tests` use the same
    family names. A module with views exposes `urlpatterns`, and `pcsdash.urls` lists it. Each view has
    `@needs(Role.X)` or `@public` from `guard`, and each query goes through `access.scope.scoped`.
    `with refusals.shown(form):`, or `shown(request)` for a message, shows a `Refusal` and ends the block.

Templates
    Extend `base.html` and fill `title` (also the heading), `content`, and as needed `crumbs` (`<li>`s),
    `heading`, `subtitle`, `actions` and `head`. Pages for people who are not signed in extend `bare.html`.
    Classes are Tabler's, plus the few in `static/app.css`. No inline script or style: the CSP forbids it.
    A list is a `<ul class="rows">`, or a table: `table-stacked` turns its rows into lines on a phone.
    Add each new kind of page to `tests/web/test_accessibility.py`.
    `{{ form }}` and `{{ field.as_field_group }}` render labels, help and errors.

Tags, from `{% load ui %}`
    {% icon "plus" %}                       one of static/vendor/tabler/icons.svg
    {% status value %}                      a status, state, severity or outcome; takes label= and tone=
    {% resource_status resource %}          its status, or that it is gone
    {% ago time %}                          a relative time, exact on hover
    {% empty "icon" "Title" %}What to do{% endempty %}        takes tone=; not directly inside a for loop
    {% notice "warning" "Title" %}Text{% endnotice %}         info, success, warning or danger
    {% code text %}                         a block with a copy button; {% copyable text %} within a line
    {% diff_table rows kind %}              [{path, before, after}] in words; the kind is optional
    {% spec_table spec kind %}              a spec in words. Both take names={ID: name}.
    {% chips form %}                        a bound filter form's values, each removable
    {% sort_header "key" "Label" %}         a <th> that sets ?sort=
    {% pager page %}                        for `lists.page_of(request, rows, order)`
    {% export_csv %}                        a list's button; its view returns `downloads.csv_export`
    {% if user|can:"operator" %}            the role on some account; `{% may "operator" account_id as x %}`
    `wording` has the same words for Python.

Forms
    Every POST form gets these from `forms.repeats` and `static/forms.js`, with nothing to add.
    A repeated submit acts once, if the view redirects after it acts. One that shows a secret instead returns
    `repeats.shown_once(...)`. Back, and signing in again, bring back what was typed, except in a field with
    `data-not-kept`. A page that answers a POST takes the URL of the page that sent it, or else the view's
    `page_url`, so Back and Reload never submit again. Enter within `data-own-submit` presses that part's
    button. A form that edits a stored row extends `row_forms.RowForm`, and renders `{{ form.opened }}`.

Live regions
    Give an element an `id` and `data-live`; the view needs nothing. Each page polls `shell.poll`, which
    answers 204 until 30 seconds have passed, or an event concerns the page: its cluster, its change or its
    list's kind, and for other pages any of the user's accounts. The page then fetches itself and morphs
    those elements, keeping focus, scroll, typed text, checked boxes and open `<details>`. So the view must be
    cheap and must not call AWS. `data-live="eager"` refreshes at every poll, for work in progress that
    logs no event.

Behaviours, from `static/app.js`
    `<details class="menu">` with a `.menu-body` is a drop-down. `data-confirm="Sure?"` on a button or a
    form asks first. `data-autosubmit` on a form submits it when a field changes. `data-check-all="arn"` on
    a checkbox selects its form's boxes of that name. `data-needs-selection` shows only while one is selected.
    htmx swaps a 422 like a 200, reports other failures, and sends the CSRF token.
"""
