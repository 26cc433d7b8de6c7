const FAILURES = {
  outage: "the grader could not be reached",
  refusal: "the grader refused",
  bad_reply: "the grader's reply was not valid",
  cut_reply: "the grader's reply was cut off",
  timeout: "the grader took too long",
  over_limit: "the response is over a size limit",
};

const failed = (grading) => grading != null && grading.status !== "ok" && grading.status !== "empty";

// A higher `urgency` comes first. A response with none, such as a failed grade's precision, comes last.
const SORTS = {
  listed: { urgency: () => 0, says: () => "" },
  precision: {
    urgency: (g) => (g.precision == null ? null : -g.precision),
    says: (g) => `precision ${percent(g.precision)}`,
  },
  recall: { urgency: (g) => (g.recall == null ? null : -g.recall), says: (g) => `recall ${percent(g.recall)}` },
  disagreement: { urgency: (g) => g.disagreement, says: (g) => `${percent(g.disagreement)} of verdicts differ` },
  length: { urgency: (g) => g.n_chars, says: (g) => counted(g.n_chars, "character") },
  failed: { urgency: (g) => (failed(g) ? 1 : null), says: () => "grade failed" },
};

// An audit grades each response one way only, which may be for recall alone.
function gradingOf(answer, view) {
  const own = answer.gradings.filter((grading) => grading.grader === view.grader);
  return own.find((grading) => grading.method === view.method) ?? own[0];
}

const mentions = (texts, pattern) => texts.some((text) => text != null && text.search(pattern) >= 0);

function mostUrgentFirst(a, b) {
  if (a.urgency == null || b.urgency == null) return (a.urgency == null) - (b.urgency == null);
  return b.urgency - a.urgency;
}

// The prompts that pass the filters, each with its passing responses, both most urgent first.
function rank(cases, view) {
  const hits = [];
  for (const entry of cases) {
    if (view.group && entry.group !== view.group) continue;
    const inResponses = view.pattern != null && !mentions(entry.texts, view.pattern);
    const ranked = entry.answers
      .filter((answer) => !view.run || answer.run === view.run)
      .filter((answer) => !inResponses || mentions([answer.text, answer.label], view.pattern))
      .map((answer) => {
        const grading = gradingOf(answer, view);
        return { answer, grading, urgency: grading ? SORTS[view.sort].urgency(grading) : null };
      })
      .sort(mostUrgentFirst);
    if (!ranked.length) continue;
    const picked = inResponses || Boolean(view.run) || (view.sort !== "listed" && ranked[0].urgency != null);
    hits.push({ entry, ranked, urgency: ranked[0].urgency, picked });
  }
  return hits.sort(mostUrgentFirst);
}

// The usual columns, with the reader's swaps, and beside them the response that the list points at.
function columnsOf({ entry, ranked, picked }, swaps) {
  const best = ranked.map(({ answer }) => answer);
  const top = distinct([...best, ...entry.answers]).slice(0, 3);
  const usual = entry.shown.length
    ? entry.shown.map((index) => entry.answers[index])
    : entry.answers.filter((answer) => top.includes(answer));
  const columns = usual.map((answer, slot) => entry.answers.find((a) => a.label === swaps[slot]) ?? answer);
  if (picked && !columns.includes(best[0])) columns.push(best[0]);
  return columns;
}

function promptRow({ entry, ranked, picked }, view, onclick) {
  const [{ answer, grading, urgency }] = ranked;
  const failures = ranked.filter((candidate) => failed(candidate.grading)).length;
  const figure = urgency == null ? "" : SORTS[view.sort].says(grading);
  const about = picked ? [answer.label, figure] : [entry.group, counted(entry.answers.length, "response")];
  return el(
    "div", { role: "option", onclick },
    el("span", { class: "title", dir: "auto" }, entry.title),
    el(
      "span", { class: "about" },
      about.filter(Boolean).join(" · "),
      failures > 0 && el("b", { class: "bad" }, ` ⚠ ${failures} failed`),
    ),
  );
}
